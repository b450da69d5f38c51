package api

import (
	"cmp"
	"net/http"
	"strconv"

	"github.com/offstage-dev/offstage/internal/broker"
	"github.com/offstage-dev/offstage/internal/server/httpd"
	"github.com/offstage-dev/offstage/internal/server/wire"
	"github.com/offstage-dev/offstage/protocol"
)

func (s *call) screenshot(w http.ResponseWriter, r *http.Request) {
	subject, err := s.subjectOf(r)
	var png []byte
	if err == nil {
		png, err = s.Broker.Screenshot(r.Context(), subject)
	}
	httpd.ReplyPicture(w, png, err)
}

func (s *call) subjectOf(r *http.Request) (subject broker.Subject, err error) {
	if query := r.URL.Query(); query.Has("desktop") {
		if subject.Desktop, err = strconv.ParseBool(cmp.Or(query.Get("desktop"), "true")); err != nil {
			return subject, protocol.Errorf(protocol.BadRequest, "desktop must be true or false, not %.40q", query.Get("desktop"))
		}
	}
	subject.Lease, err = s.idOf(r)
	return subject, err
}

func (s *call) ui(w http.ResponseWriter, r *http.Request) (any, error) {
	return s.linkFor(s.Broker, w, r)
}

func (s *call) link(w http.ResponseWriter, r *http.Request) (any, error) {
	id, err := s.idOf(r)
	if err != nil {
		return nil, err
	}
	only, err := s.Broker.Only(id)
	if err != nil {
		return nil, err
	}
	return s.linkFor(only, w, r)
}

func (s *call) keepPages(w http.ResponseWriter, r *http.Request) (any, error) {
	id, err := s.idOf(r)
	if err != nil {
		return nil, err
	}
	m, err := readFields(w, r)
	if err != nil {
		return nil, err
	}
	var awakeMS int64
	if err := m.Decode(wire.Into{"awake_ms": &awakeMS}); err != nil {
		return nil, err
	}
	return nil, s.Broker.KeepPages(r.Context(), id, awakeMS)
}

// linkFor replies with a link to the page that gives an access.
func (s *call) linkFor(access *broker.Access, w http.ResponseWriter, r *http.Request) (any, error) {
	m, err := readFields(w, r)
	if err != nil {
		return nil, err
	}
	var once bool
	if err := m.Decode(wire.Into{"once": &once}); err != nil {
		return nil, err
	}
	if !httpd.IsPublic(r) { // do not return a link whose host the page would refuse
		err = httpd.CheckHost(r)
	}
	return map[string]any{"url": s.Gate.Signer(access).Link(httpd.Base(r).String(), once)}, err
}

func (s *call) metrics(w http.ResponseWriter, r *http.Request) { s.Metrics.ServeHTTP(w, r) }
