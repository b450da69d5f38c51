package api

import (
	"cmp"
	"net/http"
	"strconv"

	"github.com/offstage-dev/offstage/internal/broker"
	"github.com/offstage-dev/offstage/internal/server/httpd"
	"github.com/offstage-dev/offstage/internal/server/wire"
	"github.com/offstage-dev/offstage/internal/signin"
	"github.com/offstage-dev/offstage/protocol"
)

func (s *Server) screenshot(w http.ResponseWriter, r *http.Request) {
	subject, err := subjectOf(r)
	var png []byte
	if err == nil {
		png, err = s.Broker.Picture(r.Context(), subject, 0)
	}
	httpd.ReplyPicture(w, png, err)
}

func subjectOf(r *http.Request) (subject broker.Subject, err error) {
	if query := r.URL.Query(); query.Has("desktop") {
		if subject.Desktop, err = strconv.ParseBool(cmp.Or(query.Get("desktop"), "true")); err != nil {
			return subject, protocol.Errorf(protocol.BadRequest, "desktop must be true or false, not %.40q", query.Get("desktop"))
		}
	}
	subject.Lease, err = idOf(r)
	return subject, err
}

func (s *Server) ui(w http.ResponseWriter, r *http.Request) (any, error) {
	m, err := members(w, r)
	if err != nil {
		return nil, err
	}
	var once bool
	if err := m.Decode(wire.Into{"once": &once}); err != nil {
		return nil, err
	}
	if !httpd.IsPublic(r) { // or the link would lead to a refusal
		err = httpd.CheckHost(r)
	}
	return map[string]any{"url": signin.Link(httpd.Base(r).String(), s.Token, once)}, err
}

func (s *Server) metrics(w http.ResponseWriter, r *http.Request) { s.Metrics.ServeHTTP(w, r) }
