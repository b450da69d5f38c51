package cdp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"net/http"
	"net/url"
	"runtime"
	"slices"
	"strings"

	"github.com/offstage-dev/offstage/internal/browser/devtools"
	"github.com/offstage-dev/offstage/internal/server/httpd"
	"github.com/offstage-dev/offstage/internal/util/text"
	"github.com/offstage-dev/offstage/protocol"
)

// A local browser has no port, so the gateway answers the /json routes for it. The answers have Chromium's own form,
// including its errors, which are plain text.

// frontendURL is where Chromium's listings send a person for the DevTools of a given revision.
const frontendURL = "https://chrome-devtools-frontend.appspot.com/serve_rev/%s/%s.html?%s"

// listing answers one request under /json.
type listing struct {
	devtools.Shared
	// sockets is the URL under which the client reaches this route's WebSockets.
	sockets string
	surface string
}

// plainAnswer is an answer that is not JSON.
type plainAnswer struct {
	status int
	text   string
}

func (r *route) serveListing(w http.ResponseWriter, request *http.Request, base, path string) {
	if path == "/" { // Chromium answers with an empty page, which scripts take as a sign that it is up
		w.Header().Set("Content-Type", "text/html; charset=UTF-8")
		return
	}
	rest, isListing := strings.CutPrefix(path+"/", "/json/")
	if !isListing {
		httpd.Fail(w, protocol.Errorf(protocol.UnknownOp, "a local browser serves only /json and its WebSockets; for DevTools, add its cdp_addr to chrome://inspect"))
		return
	}
	ctx, cancel := r.bound(request.Context())
	defer cancel()
	browser, err := devtools.DialShared(ctx, r.Endpoint)
	if err != nil {
		r.failed(w, err)
		return
	}
	defer browser.Close()
	l := listing{Shared: browser, sockets: asSocket(base), surface: r.Surface}
	if r.replaceable {
		l.surface = onDemandSurface
	}
	command, target, _ := strings.Cut(strings.TrimSuffix(rest, "/"), "/")
	answer, err := l.answer(ctx, request, command, target)
	if err != nil {
		r.failed(w, err)
		return
	}
	w.Header().Set("Content-Type", "application/json; charset=UTF-8")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	switch answer := answer.(type) {
	case plainAnswer:
		w.WriteHeader(answer.status)
		_, _ = w.Write([]byte(answer.text))
	default: // scripts search these answers line by line
		encoder := json.NewEncoder(w)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent("", "   ")
		_ = encoder.Encode(answer)
	}
}

func (l listing) answer(ctx context.Context, request *http.Request, command, target string) (any, error) {
	switch command {
	case "version":
		return l.version(ctx)
	case "", "list":
		return l.list(ctx, "")
	case "new":
		return l.open(ctx, request)
	case "activate":
		return l.command(ctx, "Target.activateTarget", target, "Target activated")
	case "close":
		return l.command(ctx, "Target.closeTarget", target, "Target is closing")
	case "protocol":
		description, err := l.Protocol(ctx)
		return plainAnswer{http.StatusOK, description}, err
	}
	return plainAnswer{http.StatusNotFound, "Unknown command: " + command}, nil
}

type version struct{ ProtocolVersion, Product, Revision, UserAgent, JSVersion string }

func (l listing) version(ctx context.Context) (map[string]string, error) {
	var v version
	err := l.Call(ctx, "Browser.getVersion", nil, &v)
	pathStyle := "posix"
	if runtime.GOOS == "windows" {
		pathStyle = "windows"
	}
	return map[string]string{
		"Browser": v.Product, "Protocol-Version": v.ProtocolVersion, "User-Agent": v.UserAgent, "V8-Version": v.JSVersion,
		"WebKit-Version": "537.36 (" + v.Revision + ")", "File-Path-Style": pathStyle, "webSocketDebuggerUrl": l.sockets + browserPath + l.surface,
	}, err
}

// list describes the targets, or just the one with the given id if that is not "".
func (l listing) list(ctx context.Context, only string) ([]map[string]string, error) {
	var v version
	if err := l.Call(ctx, "Browser.getVersion", nil, &v); err != nil {
		return nil, err
	}
	targets, err := l.Targets(ctx)
	described := []map[string]string{}
	for _, t := range targets {
		if only == "" || only == t.ID {
			described = append(described, l.describe(t, v.Revision))
		}
	}
	return described, err
}

func (l listing) describe(t devtools.Target, revision string) map[string]string {
	socket, app := l.sockets+pagePath+t.ID, "inspector"
	if slices.Contains([]string{"service_worker", "shared_worker"}, t.Type) {
		app = "worker_app"
	}
	described := map[string]string{
		"id": t.ID, "type": t.Type, "url": t.URL, "description": "", "webSocketDebuggerUrl": socket,
		"title":               strings.ReplaceAll(html.EscapeString(t.Title), "&#34;", "&quot;"),
		"devtoolsFrontendUrl": fmt.Sprintf(frontendURL, revision, app, strings.Replace(socket, "://", "=", 1)),
	}
	if t.ParentID != "" {
		described["parentId"] = t.ParentID
	}
	return described
}

// open opens a tab at the address in the request's query.
func (l listing) open(ctx context.Context, request *http.Request) (any, error) {
	if request.Method != http.MethodPut {
		return plainAnswer{http.StatusMethodNotAllowed, fmt.Sprintf("Using unsafe HTTP verb %s to invoke /json/new. This action supports only PUT verb.", request.Method)}, nil
	}
	address, _, _ := strings.Cut(request.URL.RawQuery, "&")
	if unescaped, err := url.PathUnescape(address); err == nil {
		address = unescaped
	}
	if scheme, _, ok := strings.Cut(address, ":"); !ok || !isScheme().MatchString(scheme) {
		address = "about:blank"
	}
	var opened struct{ TargetID string }
	if err := l.Call(ctx, "Target.createTarget", devtools.Params{"url": address}, &opened); err != nil {
		return nil, err
	}
	described, err := l.list(ctx, opened.TargetID)
	if err != nil || len(described) == 0 {
		return plainAnswer{http.StatusInternalServerError, "Could not create new page"}, err
	}
	described[0]["url"] = cmp.Or(described[0]["url"], address) // a page that has not begun to load has none
	return described[0], nil
}

var isScheme = text.Pattern(`^[A-Za-z][A-Za-z0-9+.-]*$`)

// command sends a command about one target.
func (l listing) command(ctx context.Context, method, target, success string) (any, error) {
	err := l.Call(ctx, method, devtools.Params{"targetId": target}, nil)
	if err == nil || ctx.Err() != nil || errors.Is(err, devtools.ErrClosed) {
		return plainAnswer{http.StatusOK, success}, err
	}
	return plainAnswer{http.StatusNotFound, "No such target id: " + target}, nil
}
