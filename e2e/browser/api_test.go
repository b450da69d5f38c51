//go:build linux

package browser

import (
	"bufio"
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/offstage-dev/offstage/internal/rig"
	"github.com/offstage-dev/offstage/protocol"
)

type api struct {
	*world
	rig.API
}

// api finds the broker as a user does, through offstage env.
func (w *world) api() api {
	w.t.Helper()
	a := api{world: w, API: w.API()}
	rig.Equal(w.t, "what env prints", w.Must("offstage", "env"), "export OFFSTAGE_URL="+a.URL+"\nexport OFFSTAGE_TOKEN="+a.Token)
	return a
}

func TestEveryRouteButHealthNeedsTheToken(t *testing.T) {
	a := newWorld(t).api()
	for _, route := range []string{
		"POST /v1/leases", "GET /v1/leases/1", "DELETE /v1/leases/1", "POST /v1/leases/1/renew", "GET /v1/status", "GET /v1/events",
		"GET /v1/cdp?token=wrong", "GET /v1/status?token=" + a.Token, "GET /v1/other", "OPTIONS /v1/leases",
	} {
		for _, header := range []string{"", "Bearer ", "Bearer " + a.Token[1:], "Basic " + a.Token} {
			rig.Match(t, a.Expect(401, route, "{}", "Authorization", header), `^{"ok":false,"error":"unauthorized","message":`)
		}
	}
	rig.Equal(t, "health", a.Expect(200, "GET /healthz", "", "Authorization", ""), "{\"ok\":true}\n")
	info, err := os.Stat(filepath.Join(a.Home, "token"))
	rig.Check(t, err)
	rig.Equal(t, "the token's mode", info.Mode().Perm(), 0o600)
	rig.Equal(t, "whether the log has the token", strings.Contains(a.Log(), a.Token), false)
}

func TestBadRequestsGetTheirCause(t *testing.T) {
	a := newWorld(t, "--max", 1, "--ports", "none").api()
	_, _ = a.Lease(protocol.LeaseRequest{Desktop: new(false)})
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
		rig.Match(t, a.Expect(c.status, c.route, c.body), c.says)
	}
	rig.Equal(t, "the leases", len(a.Status().Leases), 1)
	a.awaitNothingLeft()
}

func TestATTLKeepsALeaseUntilItRunsOut(t *testing.T) {
	a := newWorld(t).api()
	const request = `{"desktop":false,"ports":2,"key":"job 1"}`
	grant := a.Take(request)
	rig.Equal(t, "a repeat", a.Take(request), grant)
	route := fmt.Sprint(" /v1/leases/", grant.Lease)
	rig.Match(t, a.Expect(200, "GET"+route, ""), `"ttl_ms":60000,"expires":"20`)
	rig.Match(t, a.Expect(200, "POST"+route+"/renew", `{"ttl_ms":90000}`), `"ttl_ms":90000`)
	rig.Match(t, a.Expect(200, "POST"+route+"/renew", ""), `"ttl_ms":90000`)
	a.Expect(200, "POST"+route+"/renew", `{"ttl_ms":1}`)
	a.AwaitLeases(0)
	rig.Match(t, a.Expect(404, "POST"+route+"/renew", ""), "has ended: expired")

	next := a.Take(request)
	if next.Lease == grant.Lease {
		t.Fatal("an ended lease was revived by its key")
	}
	a.Expect(200, fmt.Sprint("DELETE /v1/leases/", next.Lease), "")
	rig.Match(t, a.Expect(200, "GET /v1/status", ""), `"leases":\[\]`)
}

func TestAWaiterThatHangsUpIsDropped(t *testing.T) {
	a := newWorld(t, "--max", 1).api()
	a.Take(`{"desktop":false}`)
	ctx, hangUp := context.WithCancel(a.Context())
	defer hangUp()
	go a.Try(ctx, "POST /v1/leases", `{"wait":true}`)
	a.AwaitWaiters(1)
	hangUp()
	a.AwaitWaiters(0)
}

func TestAClientFromElsewhereGetsAddressesThatItCanReach(t *testing.T) {
	a := newWorld(t).api()
	grant := a.Take(`{"browser":{"headless":true}}`, "Host", "browsers.test:80")
	rig.Equal(t, "the slot and the bare address", []any{grant.Slot, grant.Browser.CDPAddr}, []any{0, ""})
	rig.Equal(t, "the variable", grant.Env["OFFSTAGE_CDP_URL"], grant.Browser.CDPURL)
	a.tabAt(a.URL + rig.Match(t, grant.Browser.CDPURL, `^http://browsers\.test:80(/cdp/\w+)$`)[1]).visit()
}

func TestAWebSocketIsALease(t *testing.T) {
	a := newWorld(t).api()
	url := a.URL + "/v1/cdp?headless&profile=a%2Fb&token=" + a.Token
	ws, response, err := websocket.Dial(a.Context(), url, nil) //nolint:bodyclose // the library's to close
	rig.Check(t, err)
	rig.Check(t, ws.Write(a.Context(), websocket.MessageText, []byte(`{"id":1,"method":"Browser.getVersion"}`)))
	_, reply, err := ws.Read(a.Context())
	rig.Check(t, err)
	rig.Match(t, string(reply), "Chrome/")
	l := a.Status().BrowserLeases[0]
	rig.Equal(t, "the lease", []string{fmt.Sprint(l.Lease), l.Profile}, []string{response.Header.Get("Offstage-Lease"), "a/b"})

	_, response, _ = websocket.Dial(a.Context(), url+"&wait=false", nil) //nolint:bodyclose // the library's to close
	rig.Equal(t, "the status of a second", response.StatusCode, http.StatusServiceUnavailable)
	_ = ws.CloseNow()
	a.AwaitStatus("the lease's end", func(s protocol.Status) bool { return len(s.BrowserLeases) == 0 })
}

func TestEventsAreSentAsTheyHappen(t *testing.T) {
	a := newWorld(t).api()
	request, err := http.NewRequestWithContext(a.Context(), http.MethodGet, a.URL+"/v1/events", nil)
	rig.Check(t, err)
	request.Header.Set("Authorization", "Bearer "+a.Token)
	response, err := http.DefaultClient.Do(request)
	rig.Check(t, err)
	defer response.Body.Close()
	a.Take(`{"desktop":false,"tag":"two\n\nlines"}`)
	for lines := bufio.NewScanner(response.Body); lines.Scan(); {
		if data, ok := strings.CutPrefix(lines.Text(), "data: "); ok {
			event := rig.Decode[protocol.Event](t, data)
			rig.Equal(t, "the event", []string{event.Event, event.Tag}, []string{"granted", "two\n\nlines"})
			return
		}
	}
	t.Fatal("the stream ended with no event")
}
