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

const defaultTTL, maxTTL = time.Minute, 7 * 24 * time.Hour

// readFields parses a request's JSON body. It treats an empty body as an empty object.
func readFields(w http.ResponseWriter, r *http.Request) (wire.Fields, error) {
	body, err := httpd.Body(w, r)
	// Some editors and shells begin a file with a byte-order mark.
	if body = bytes.TrimPrefix(body, []byte("\ufeff")); err != nil || len(bytes.TrimSpace(body)) == 0 {
		return wire.Fields{}, err
	}
	return wire.Parse(body)
}

// ttlOf returns the request's ttl_ms as a duration, or 0 if it has none.
func ttlOf(m wire.Fields) (time.Duration, error) {
	var ms *int64
	if err := m.Decode(wire.Into{"ttl_ms": &ms}); err != nil || ms == nil {
		return 0, err
	}
	if *ms < 1 || *ms > maxTTL.Milliseconds() {
		return 0, protocol.Errorf(protocol.BadRequest, "ttl_ms must be from 1 to %d, which is a week", maxTTL.Milliseconds())
	}
	return time.Duration(*ms) * time.Millisecond, nil
}

func (s *call) idOf(r *http.Request) (lease.ID, error) {
	id, err := strconv.ParseInt(r.PathValue("id"), 10, 64)
	if err != nil {
		return s.Broker.Named(r.PathValue("id"))
	}
	return lease.ID(id), nil
}

// forClient rewrites the addresses of a lease's browser so that a remote client can reach them.
func forClient(r *http.Request, t broker.Timed) broker.Timed {
	if t.Browser == nil || httpd.IsLocal(r) && !httpd.IsPublic(r) {
		return t
	}
	rebased := cdp.Rebase(t.Browser, httpd.Base(r))
	if httpd.IsLocal(r) {
		rebased.CDPAddr, rebased.MarionettePort = t.Browser.CDPAddr, t.Browser.MarionettePort
	}
	t.SetBrowser(rebased)
	return t
}

func (s *call) take(w http.ResponseWriter, r *http.Request) (any, error) {
	m, err := readFields(w, r)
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
	ctx := r.Context()
	if httpd.IsLocal(r) { // only such a client is told the lease's cdp_addr
		ctx = broker.TakenBy(ctx, httpd.Sender(r))
	}
	t, err := s.Broker.LeaseFor(ctx, request, cmp.Or(ttl, defaultTTL), key)
	return forClient(r, t), err
}

func (s *call) inspect(_ http.ResponseWriter, r *http.Request) (any, error) {
	id, err := s.idOf(r)
	if err != nil {
		return nil, err
	}
	t, err := s.Broker.Inspect(r.Context(), id)
	return forClient(r, t), err
}

func (s *call) release(_ http.ResponseWriter, r *http.Request) (any, error) {
	id, err := s.idOf(r)
	if err != nil {
		return nil, err
	}
	return nil, s.Broker.Release(r.Context(), id)
}

func (s *call) withdraw(_ http.ResponseWriter, r *http.Request) (any, error) {
	key := r.URL.Query().Get("key")
	if key == "" {
		return nil, protocol.Errorf(protocol.BadRequest, "name a lease by its id in the path, or by ?key=")
	}
	return nil, s.Broker.Dismiss(r.Context(), lease.Dismiss{Key: key})
}

func (s *call) end(w http.ResponseWriter, r *http.Request) (any, error) {
	m, err := readFields(w, r)
	if err != nil {
		return nil, err
	}
	request, err := m.EndRequest(s.Broker.Named)
	if err != nil {
		return nil, err
	}
	return nil, s.Broker.End(r.Context(), request)
}

func (s *call) renew(w http.ResponseWriter, r *http.Request) (any, error) {
	id, err := s.idOf(r)
	if err != nil {
		return nil, err
	}
	m, err := readFields(w, r)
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
