package api

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/internal/server/httpd"
	"github.com/offstage-dev/offstage/internal/server/wire"
	"github.com/offstage-dev/offstage/protocol"
)

// socket leases a browser for the lifetime of a WebSocket. It takes the lease before the handshake, so that a
// refusal can be sent as an HTTP error that states the cause.
func (s *call) socket(w http.ResponseWriter, r *http.Request) {
	request, err := socketRequest(r.URL.RawQuery)
	if err == nil && !httpd.WantsSocket(r) {
		err = protocol.Errorf(protocol.BadRequest, "this route is a WebSocket: give it to your client as a ws:// URL")
	}
	if err != nil {
		httpd.Fail(w, err)
		return
	}
	session := s.Broker.Connect(0)
	defer session.Close()
	session.Rename("WebSocket from " + r.RemoteAddr)
	grant, err := session.Lease(request).Grant(r.Context())
	if err != nil {
		httpd.Fail(w, err)
		return
	}
	w.Header().Set("Offstage-Lease", fmt.Sprint(grant.Lease))
	s.Gateway.Relay(w, r, lease.ID(grant.Lease))
}

func socketRequest(rawQuery string) (protocol.LeaseRequest, error) {
	b := &protocol.BrowserRequest{}
	r := protocol.LeaseRequest{Browser: b, Wait: true}
	query, err := url.ParseQuery(rawQuery)
	if err != nil { // continuing would silently drop a parameter, such as the profile
		return r, protocol.Errorf(protocol.BadRequest, "the query is not percent-encoded properly")
	}
	b.Profile, r.Tag, r.Priority = query.Get("profile"), query.Get("tag"), protocol.Priority(query.Get("priority"))
	b.Engine = query.Get("engine")
	b.Timezone, b.Locale, b.Proxy, b.Screen, b.Preset = query.Get("timezone"), query.Get("locale"), query.Get("proxy"), query.Get("screen"), query.Get("preset")
	if err := wire.CheckTimezone(b.Timezone); err != nil {
		return r, err
	}
	for name, into := range map[string]*bool{"copy": &b.Copy, "headless": &b.Headless, "retain": &b.Retain, "wait": &r.Wait} {
		if query.Has(name) {
			if *into, err = strconv.ParseBool(cmp.Or(query.Get(name), "true")); err != nil {
				return r, protocol.Errorf(protocol.BadRequest, "%s must be true or false, not %.40q", name, query.Get(name))
			}
		}
	}
	if r.WaitMS, err = strconv.ParseInt(cmp.Or(query.Get("wait_ms"), "0"), 10, 64); err != nil {
		return r, protocol.Errorf(protocol.BadRequest, "wait_ms must be a whole number, not %.40q", query.Get("wait_ms"))
	}
	return r, nil
}

// events streams the broker's events as server-sent events. If the query has a tag, it sends only the events
// with that tag.
func (s *call) events(w http.ResponseWriter, r *http.Request) {
	watcher := s.Broker.Watch(nil)
	defer watcher.Close()
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("Cache-Control", "no-store")
	control, tag := http.NewResponseController(w), r.URL.Query().Get("tag")
	beat := time.NewTicker(30 * time.Second) // proxies drop a silent connection
	defer beat.Stop()
	send := func(parts ...[]byte) bool {
		for _, part := range parts {
			if _, err := w.Write(part); err != nil {
				return false
			}
		}
		return control.Flush() == nil
	}
	for open := send([]byte(": watching\n\n")); open; {
		event, more := watcher.Next()
		if event != nil {
			if tag == "" || event.Tag == tag {
				open = send([]byte("data: "), event.Line, []byte("\n"))
			}
			continue
		}
		select {
		case <-more:
		case <-beat.C:
			open = send([]byte(":\n\n"))
		case <-r.Context().Done():
			return
		}
	}
}
