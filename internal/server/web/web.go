// Package web serves the broker's page, and the routes that only the page uses.
//
// The page shows a key with each request. No cookie is set, as a browser would
// send that to every port of the host, and so to each server under test.
package web

import (
	"context"
	"embed"
	"io/fs"
	"net/http"
	"os"
	"path"
	"strconv"
	"strings"

	"github.com/offstage-dev/offstage/internal/broker"
	"github.com/offstage-dev/offstage/internal/hint"
	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/internal/server/httpd"
	"github.com/offstage-dev/offstage/internal/signin"
	"github.com/offstage-dev/offstage/protocol"
)

//go:embed page
var page embed.FS

// thumbnailWidth suits a card on a screen of twice the usual density.
const thumbnailWidth = 600

// headers go with every reply. Pictures are blobs, and noVNC's are data URLs.
var headers = map[string]string{
	"Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' blob: data:; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
	"Cross-Origin-Opener-Policy":   "same-origin",
	"Cross-Origin-Resource-Policy": "same-origin",
	"Referrer-Policy":              "same-origin",
	"X-Content-Type-Options":       "nosniff",
	"Cache-Control":                "no-store",
}

// types are spelt out, as the system's own list may have scripts down as plain text.
var types = map[string]string{
	".html": "text/html; charset=utf-8", ".css": "text/css; charset=utf-8", ".js": "text/javascript; charset=utf-8", ".svg": "image/svg+xml",
}

type server struct {
	broker *broker.Broker
	rules  lease.Config
	key    string
	gate   *signin.Gate
}

// Mount adds the page to mux.
func Mount(mux *http.ServeMux, b *broker.Broker, rules lease.Config, token string) {
	s := &server{broker: b, rules: rules, key: signin.Key(token), gate: signin.NewGate(token)}
	for pattern, handle := range map[string]http.HandlerFunc{
		"GET /{$}":                  func(w http.ResponseWriter, r *http.Request) { serveFile(w, r, page, "page/index.html") },
		"GET /ui/{file}":            func(w http.ResponseWriter, r *http.Request) { serveFile(w, r, page, "page/"+r.PathValue("file")) },
		"GET /ui/novnc/{file...}":   serveNoVNC,
		"POST /ui/signin":           s.signIn,
		"GET /ui/feed":              s.keyed(s.feed),
		"POST /ui/end/{subject}":    s.about(s.end),
		"GET /ui/picture/{subject}": s.about(s.picture),
		"GET /ui/view/{subject}":    s.about(s.view),
	} {
		mux.Handle(pattern, guard(handle))
	}
}

// guard gives nothing to a page from elsewhere, though one may link to ours.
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

func (s *server) keyed(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		key := httpd.Bearer(r)
		if httpd.WantsSocket(r) { // whose only header that a page can set is this one
			_, key, _ = strings.Cut(r.Header.Get("Sec-WebSocket-Protocol"), "key.")
		}
		if httpd.SameSecret(key, s.key) {
			next(w, r)
		} else {
			httpd.Fail(w, errSignedOut)
		}
	}
}

// signIn answers a pass, or the key itself, with the key.
func (s *server) signIn(w http.ResponseWriter, r *http.Request) {
	if given := httpd.Bearer(r); httpd.SameSecret(given, s.key) || s.gate.Admit(given) {
		httpd.Reply(w, map[string]string{"key": s.key}, nil)
	} else {
		httpd.Fail(w, errSignedOut)
	}
}

// about is keyed for a route that names a subject, as a card's id does.
func (s *server) about(next func(http.ResponseWriter, *http.Request, broker.Subject)) http.HandlerFunc {
	return s.keyed(func(w http.ResponseWriter, r *http.Request) {
		kind, name, _ := strings.Cut(r.PathValue("subject"), "-")
		number, _ := strconv.Atoi(name)
		switch {
		case (kind == "lease" || kind == "desktop") && number > 0:
			next(w, r, broker.Subject{Lease: lease.ID(number), Desktop: kind == "desktop"})
		case kind == "slot" && number > 0:
			next(w, r, broker.Subject{Slot: number})
		case kind == "surface" && name != "":
			next(w, r, broker.Subject{Surface: lease.SurfaceID(name)})
		default:
			httpd.Fail(w, protocol.Errorf(protocol.BadRequest, "%.40q names no lease, slot or browser", r.PathValue("subject")))
		}
	})
}

func (s *server) end(w http.ResponseWriter, r *http.Request, subject broker.Subject) {
	if ctx := context.WithoutCancel(r.Context()); subject.Surface != "" {
		httpd.Reply(w, nil, s.broker.EndIdle(ctx, subject.Surface))
	} else {
		httpd.Reply(w, nil, s.broker.End(ctx, protocol.EndRequest{Lease: int64(subject.Lease), Slot: subject.Slot}))
	}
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
