// Package web serves the broker's page, and the routes that only the page uses.
//
// The page sends a key with each request. No cookie is set, because a browser would send it to every port of
// the host, including those of servers under test.
package web

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"io/fs"
	"net/http"
	"os"
	"path"
	"strconv"
	"strings"

	"github.com/offstage-dev/offstage/internal/broker"
	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/internal/server/auth"
	"github.com/offstage-dev/offstage/internal/server/httpd"
	"github.com/offstage-dev/offstage/internal/server/wire"
	"github.com/offstage-dev/offstage/internal/system/hint"
	"github.com/offstage-dev/offstage/protocol"
)

//go:embed page
var page embed.FS

// thumbnailWidth is the width in pixels that fills a card on a 2x display.
const thumbnailWidth = 600

// headers are set on every response. The policy allows blob URLs for our pictures, and data URLs for noVNC's.
var headers = map[string]string{
	"Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' blob: data:; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
	"Cross-Origin-Opener-Policy":   "same-origin",
	"Cross-Origin-Resource-Policy": "same-origin",
	"Referrer-Policy":              "same-origin",
	"X-Content-Type-Options":       "nosniff",
	"Cache-Control":                "no-store",
}

// types maps file extensions to content types. The system's own table is not used, because it may list
// scripts as plain text.
var types = map[string]string{
	".html": "text/html; charset=utf-8", ".css": "text/css; charset=utf-8", ".js": "text/javascript; charset=utf-8", ".svg": "image/svg+xml",
}

type server struct {
	// broker is the broker as the request's user sees it. It is nil until requireKey has made a copy for the request.
	broker *broker.Access
	rules  lease.Config
	gate   *auth.Gate
}

// Mount adds the page to mux.
func Mount(mux httpd.Mux, gate *auth.Gate, rules lease.Config) {
	s := &server{rules: rules, gate: gate}
	for pattern, handle := range map[string]http.HandlerFunc{
		"GET /{$}":                    func(w http.ResponseWriter, r *http.Request) { serveFile(w, r, page, "page/index.html") },
		"GET /ui/{file}":              func(w http.ResponseWriter, r *http.Request) { serveFile(w, r, page, "page/"+r.PathValue("file")) },
		"GET /ui/novnc/{file...}":     serveNoVNC,
		"POST /ui/signin":             s.signIn,
		"GET /ui/feed":                s.requireKey((*server).feed),
		"POST /ui/end/{subject}":      s.withSubject((*server).end),
		"POST /ui/answer/{ask}":       s.requireKey((*server).answer),
		"POST /ui/wake/{subject}":     s.withSubject((*server).wake),
		"POST /ui/profile/{subject}":  s.withSubject((*server).saveProfile),
		"GET /ui/picture/{subject}":   s.withSubject((*server).picture),
		"GET /ui/tab/{subject}/{tab}": s.withSubject((*server).pictureOfTab),
		"GET /ui/view/{subject}":      s.withSubject((*server).view),
	} {
		mux.Handle(pattern, guard(handle))
	}
}

// guard rejects requests from other sites, except for following a link to our page. It also checks the host
// and sets the security headers.
func guard(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		for name, value := range headers {
			w.Header().Set(name, value)
		}
		origin, site := r.Header.Get("Origin"), r.Header.Get("Sec-Fetch-Site")
		_, originHost, _ := strings.Cut(origin, "://")
		foreign := origin != "" && !strings.EqualFold(originHost, r.Host) && origin != httpd.Base(r).String()
		followed := r.URL.Path == "/" && r.Header.Get("Sec-Fetch-Dest") == "document"
		if err := httpd.CheckHost(r); err != nil {
			httpd.Fail(w, err)
		} else if foreign || (site == "cross-site" || site == "same-site") && !followed {
			httpd.Fail(w, protocol.Errorf(protocol.NotYours, "only the broker's own page may ask for this"))
		} else {
			next(w, r)
		}
	}
}

var errSignedOut = protocol.Errorf(protocol.Unauthorized, "this link has been used, has run out, or is another broker's; offstage ui makes a new one")

// refusal returns the error for a credential that was not accepted. A broker that is exiting can no longer check a link to a
// lease, and must not sign out a page that the next broker will accept.
func (s *server) refusal() error { return cmp.Or(s.gate.Ping(), error(errSignedOut)) }

func (s *server) requireKey(next func(*server, http.ResponseWriter, *http.Request)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		key := httpd.Bearer(r)
		if httpd.WantsSocket(r) { // a page can set no other header on a WebSocket
			_, key, _ = strings.Cut(r.Header.Get("Sec-WebSocket-Protocol"), "key.")
		}
		if user := s.gate.ByKey(key); user != nil {
			own := *s
			own.broker = user
			auth.Serve(user, r, func(r *http.Request) { next(&own, w, r) })
		} else {
			httpd.Fail(w, s.refusal())
		}
	}
}

// signIn replies with the key if the request carries a valid one-time pass or the key itself.
func (s *server) signIn(w http.ResponseWriter, r *http.Request) {
	if user := cmp.Or(s.gate.ByKey(httpd.Bearer(r)), s.gate.ByPass(httpd.Bearer(r))); user != nil {
		httpd.Reply(w, map[string]string{"key": s.gate.Signer(user).Key()}, nil)
	} else {
		httpd.Fail(w, s.refusal())
	}
}

// withSubject is like requireKey, and also parses the subject in the route's path, which has the form of a card's id.
func (s *server) withSubject(next func(*server, http.ResponseWriter, *http.Request, broker.Subject)) http.HandlerFunc {
	return s.requireKey(func(s *server, w http.ResponseWriter, r *http.Request) {
		kind, name, _ := strings.Cut(r.PathValue("subject"), "-")
		number, _ := strconv.Atoi(name)
		switch {
		case (kind == "lease" || kind == "desktop") && number > 0:
			next(s, w, r, broker.Subject{Lease: lease.ID(number), Desktop: kind == "desktop"})
		case kind == "slot" && number > 0:
			next(s, w, r, broker.Subject{Slot: number})
		case kind == "surface" && name != "":
			next(s, w, r, broker.Subject{Surface: lease.SurfaceID(name)})
		default:
			httpd.Fail(w, protocol.Errorf(protocol.BadRequest, "%.40q names no lease, slot or browser", r.PathValue("subject")))
		}
	})
}

// readFields decodes the JSON object in a request's body.
func readFields(w http.ResponseWriter, r *http.Request, into wire.Into) error {
	body, err := httpd.Body(w, r)
	if err != nil {
		return err
	}
	fields, err := wire.Parse(body)
	if err != nil {
		return err
	}
	return fields.Decode(into)
}

// end ends a lease, stops an idle browser or clears a slot. It is safe to repeat: a page always lags behind the broker, so a
// subject that has gone already is no error.
func (s *server) end(w http.ResponseWriter, r *http.Request, subject broker.Subject) {
	var err error
	if ctx := context.WithoutCancel(r.Context()); subject.Surface != "" {
		err = s.broker.EndIdle(ctx, subject.Surface)
	} else {
		err = s.broker.End(ctx, protocol.EndRequest{Lease: int64(subject.Lease), Slot: subject.Slot})
	}
	// A slot is refused as a bad request once it has been leased again.
	refusal, refused := errors.AsType[*protocol.Error](err)
	if refused && (refusal.Code == protocol.NoLease || refusal.Code == protocol.BadRequest && subject.Slot <= s.rules.Slots()) {
		err = nil
	}
	httpd.Reply(w, nil, err)
}

func (s *server) picture(w http.ResponseWriter, r *http.Request, subject broker.Subject) {
	width := thumbnailWidth
	if r.URL.Query().Has("full") {
		width = 0
	}
	picture, err := s.broker.Picture(r.Context(), subject, width)
	httpd.ReplyPicture(w, picture, err)
}

func serveNoVNC(w http.ResponseWriter, r *http.Request) {
	dir, err := hint.FindNoVNC()
	if name := r.PathValue("file"); err == nil && path.Ext(name) == ".js" {
		serveFile(w, r, os.DirFS(dir), name)
	} else {
		notFound(w, r)
	}
}

func serveFile(w http.ResponseWriter, r *http.Request, from fs.FS, name string) {
	content, err := fs.ReadFile(from, name)
	if err != nil {
		notFound(w, r)
		return
	}
	w.Header().Set("Content-Type", types[path.Ext(name)])
	_, _ = w.Write(content)
}

func notFound(w http.ResponseWriter, r *http.Request) {
	httpd.Fail(w, protocol.Errorf(protocol.UnknownOp, "there is no file %.80q", r.URL.Path))
}
