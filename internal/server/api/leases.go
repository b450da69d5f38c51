package api

import (
	"bytes"
	"cmp"
	"net/http"
	"strconv"
	"time"

	"github.com/offstage-dev/offstage/internal/broker"
	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/internal/server/cdp"
	"github.com/offstage-dev/offstage/internal/server/httpd"
	"github.com/offstage-dev/offstage/internal/server/wire"
	"github.com/offstage-dev/offstage/protocol"
)

const usualTTL, longestTTL = time.Minute, 7 * 24 * time.Hour

// members reads a request's body. None at all is an empty object.
func members(w http.ResponseWriter, r *http.Request) (wire.Members, error) {
	body, err := httpd.Body(w, r)
	// Some editors and shells begin a file with a byte-order mark.
	if body = bytes.TrimPrefix(body, []byte("\ufeff")); err != nil || len(bytes.TrimSpace(body)) == 0 {
		return wire.Members{}, err
	}
	return wire.Parse(body)
}

// ttlOf returns 0 if the request has none.
func ttlOf(m wire.Members) (time.Duration, error) {
	var ms *int64
	if err := m.Decode(wire.Into{"ttl_ms": &ms}); err != nil || ms == nil {
		return 0, err
	}
	if *ms < 1 || *ms > longestTTL.Milliseconds() {
		return 0, protocol.Errorf(protocol.BadRequest, "ttl_ms must be from 1 to %d, which is a week", longestTTL.Milliseconds())
	}
	return time.Duration(*ms) * time.Millisecond, nil
}

func idOf(r *http.Request) (lease.ID, error) {
	id, err := strconv.ParseInt(r.PathValue("id"), 10, 64)
	if err != nil {
		return 0, protocol.Errorf(protocol.NoLease, "there is no lease %.40q: a lease's id is a number", r.PathValue("id"))
	}
	return lease.ID(id), nil
}

// forClient gives a client from elsewhere the addresses that it can reach.
func forClient(r *http.Request, t broker.Timed) broker.Timed {
	if t.Browser == nil || httpd.IsLocal(r) && !httpd.IsPublic(r) {
		return t
	}
	rebased := cdp.Rebase(t.Browser, httpd.Base(r))
	if httpd.IsLocal(r) {
		rebased.CDPAddr = t.Browser.CDPAddr
	}
	t.SetBrowser(rebased)
	return t
}

func (s *Server) take(w http.ResponseWriter, r *http.Request) (any, error) {
	m, err := members(w, r)
	if err != nil {
		return nil, err
	}
	request, err := m.LeaseRequest()
	if err != nil {
		return nil, err
	}
	ttl, err := ttlOf(m)
	if err != nil {
		return nil, err
	}
	var key string
	if err := m.Decode(wire.Into{"key": &key}); err != nil {
		return nil, err
	}
	t, err := s.Broker.LeaseFor(r.Context(), request, cmp.Or(ttl, usualTTL), key)
	return forClient(r, t), err
}

func (s *Server) inspect(_ http.ResponseWriter, r *http.Request) (any, error) {
	id, err := idOf(r)
	if err != nil {
		return nil, err
	}
	t, err := s.Broker.Inspect(r.Context(), id)
	return forClient(r, t), err
}

func (s *Server) release(_ http.ResponseWriter, r *http.Request) (any, error) {
	id, err := idOf(r)
	if err != nil {
		return nil, err
	}
	return nil, s.Broker.Release(r.Context(), id)
}

func (s *Server) withdraw(_ http.ResponseWriter, r *http.Request) (any, error) {
	key := r.URL.Query().Get("key")
	if key == "" {
		return nil, protocol.Errorf(protocol.BadRequest, "name a lease by its id in the path, or by ?key=")
	}
	return nil, s.Broker.Dismiss(r.Context(), lease.Dismiss{Key: key})
}

func (s *Server) end(w http.ResponseWriter, r *http.Request) (any, error) {
	m, err := members(w, r)
	if err != nil {
		return nil, err
	}
	request, err := m.EndRequest()
	if err != nil {
		return nil, err
	}
	return nil, s.Broker.End(r.Context(), request)
}

func (s *Server) renew(w http.ResponseWriter, r *http.Request) (any, error) {
	id, err := idOf(r)
	if err != nil {
		return nil, err
	}
	m, err := members(w, r)
	if err != nil {
		return nil, err
	}
	ttl, err := ttlOf(m)
	if err != nil {
		return nil, err
	}
	t, err := s.Broker.Renew(r.Context(), id, ttl)
	return forClient(r, t), err
}
