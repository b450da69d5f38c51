package api_test

import (
	"bufio"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/offstage-dev/offstage/internal/broker"
	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/internal/server/api"
	"github.com/offstage-dev/offstage/internal/server/auth"
	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/internal/testing/rig/hollow"
	"github.com/offstage-dev/offstage/internal/testing/sim"
	"github.com/offstage-dev/offstage/protocol"
)

const authorization = "Bearer token"

// site is the HTTP API of a broker that runs in this process, and has one slot.
type site struct {
	*broker.Broker
	t   *testing.T
	url string
}

func serve(t *testing.T) site {
	t.Helper()
	rules := lease.Config{
		Max: 1, Prefix: "d", FirstPort: 9900, LastPort: 9919, Browsers: 1,
		IdleTTL: time.Minute, SweepInterval: time.Minute, WaitTimeout: time.Minute, StartTimeout: time.Minute,
	}
	b, gateway, err := hollow.Open(t.TempDir(), broker.Options{Rules: rules, Store: sim.NewMemory()})
	rig.Check(t, err)
	mux := http.NewServeMux()
	(&api.Server{Gate: auth.NewGate(b, "token"), Gateway: gateway}).Mount(mux)
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	t.Cleanup(b.Close) // first, because it ends the requests that the server waits for
	return site{Broker: b, t: t, url: server.URL}
}

// try sends a request such as "GET /v1/status".
func (s site) try(ctx context.Context, route, body string) (status int, reply string) {
	method, path, _ := strings.Cut(route, " ")
	return rig.Fetch(ctx, http.DefaultClient, method, s.url+path, body, "Authorization", authorization)
}

func (s site) expect(status int, route, body string) string {
	s.t.Helper()
	got, reply := s.try(s.t.Context(), route, body)
	rig.Equal(s.t, fmt.Sprintf("the status of %s, answered %s,", route, reply), got, status)
	return reply
}

func (s site) take(body string) protocol.Grant {
	s.t.Helper()
	return rig.Decode[protocol.Grant](s.t, s.expect(http.StatusOK, "POST /v1/leases", body))
}

func (s site) status() protocol.Status {
	s.t.Helper()
	return rig.Decode[protocol.Status](s.t, s.expect(http.StatusOK, "GET /v1/status", ""))
}

func TestBadRequestsGetTheirCause(t *testing.T) {
	a := serve(t)
	_, err := a.Connect(0).Lease(protocol.LeaseRequest{Desktop: new(false)}).Grant(t.Context())
	rig.Check(t, err)
	for _, c := range []struct {
		status            int
		route, body, says string
	}{
		{400, "POST /v1/leases", `{"browser":`, "bad-request.*not JSON"},
		{400, "POST /v1/leases", `[]`, "not a JSON object"},
		{400, "POST /v1/leases", `{"browser":true}`, "browser must be an object"},
		{400, "POST /v1/leases", `{"browser":{"copy":true}}`, "a profile must be named"},
		{400, "POST /v1/leases", `{"ttl_ms":0}`, "ttl_ms must be from 1"},
		{400, "POST /v1/leases", `{"ttl_ms":"1"}`, "ttl_ms must be a whole number"},
		{400, "POST /v1/leases", `{"key":1}`, "key must be a string"},
		{413, "POST /v1/leases", `{"tag":"` + strings.Repeat("x", 65536) + `"}`, "too-long"},
		{503, "POST /v1/leases", "\ufeff{}\r\n", `"full"`},
		{503, "POST /v1/leases", `{"wait_ms":1}`, "wait-timeout"},
		{404, "GET /v1/leases/99", "", "no-lease"},
		{404, "GET /v1/leases/x", "", "no-lease"},
		{403, "DELETE /v1/leases/1", "", "not-yours"},
		{403, "POST /v1/leases/1/renew", "", "not-yours"},
		{404, "PUT /v1/leases", "", "no route"},
		{400, "POST /v1/leases", "{\"browser\":{\"profile\":\"Jos\xe9\"}}", "must be UTF-8"},
		{400, "GET /v1/cdp", "", "is a WebSocket"},
		{400, "GET /v1/cdp?headless=maybe", "", "headless must be true or false"},
		{400, "GET /v1/cdp?profile=100%", "", "percent-encoded"},
	} {
		rig.Match(t, a.expect(c.status, c.route, c.body), c.says)
	}
	rig.Equal(t, "the leases and browsers", []int{len(a.status().Leases), len(a.status().Surfaces)}, []int{1, 0})
}

func TestATTLKeepsALeaseUntilItRunsOut(t *testing.T) {
	a := serve(t)
	const request = `{"desktop":false,"ports":2,"key":"job 1"}`
	grant := a.take(request)
	rig.Equal(t, "a repeat", a.take(request), grant)
	route := fmt.Sprint(" /v1/leases/", grant.Lease)
	rig.Match(t, a.expect(200, "GET"+route, ""), `"ttl_ms":60000,"expires":"20`)
	rig.Match(t, a.expect(200, "POST"+route+"/renew", `{"ttl_ms":90000}`), `"ttl_ms":90000`)
	rig.Match(t, a.expect(200, "POST"+route+"/renew", ""), `"ttl_ms":90000`)
	a.expect(200, "POST"+route+"/renew", `{"ttl_ms":1}`)
	rig.Await(t, "the lease to end", func() bool { return len(a.status().Leases) == 0 })
	rig.Match(t, a.expect(404, "POST"+route+"/renew", ""), "has ended: expired")

	next := a.take(request)
	if next.Lease == grant.Lease {
		t.Fatal("an ended lease was revived by its key")
	}
	a.expect(200, fmt.Sprint("DELETE /v1/leases/", next.Lease), "")
	rig.Match(t, a.expect(200, "GET /v1/status", ""), `"leases":\[\]`)
}

func TestAWaiterThatHangsUpIsDropped(t *testing.T) {
	a := serve(t)
	a.take(`{"desktop":false}`)
	ctx, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	go a.try(ctx, "POST /v1/leases", `{"wait":true}`)
	rig.Await(t, "the request to wait", func() bool { return a.status().Waiting == 1 })
	hangUp()
	rig.Await(t, "the request to be dropped", func() bool { return a.status().Waiting == 0 })
}

func TestEventsAreSentAsTheyHappen(t *testing.T) {
	a := serve(t)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, a.url+"/v1/events", nil)
	rig.Check(t, err)
	request.Header.Set("Authorization", authorization)
	response, err := http.DefaultClient.Do(request)
	rig.Check(t, err)
	defer response.Body.Close()
	a.take(`{"desktop":false,"tag":"two\n\nlines"}`)
	for lines := bufio.NewScanner(response.Body); lines.Scan(); {
		if data, ok := strings.CutPrefix(lines.Text(), "data: "); ok {
			event := rig.Decode[protocol.Event](t, data)
			rig.Equal(t, "the event", []string{event.Event, event.Tag}, []string{"granted", "two\n\nlines"})
			return
		}
	}
	t.Fatal("the stream ended with no event")
}
