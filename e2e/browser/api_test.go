//go:build linux

package browser

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/offstage-dev/offstage/internal/testing/rig"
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
	ws, response, err := websocket.Dial(a.Context(), url, nil) //nolint:bodyclose // the library closes it
	rig.Check(t, err)
	rig.Check(t, ws.Write(a.Context(), websocket.MessageText, []byte(`{"id":1,"method":"Browser.getVersion"}`)))
	_, reply, err := ws.Read(a.Context())
	rig.Check(t, err)
	rig.Match(t, string(reply), "Chrome/")
	l := a.Status().BrowserLeases[0]
	rig.Equal(t, "the lease", []string{fmt.Sprint(l.Lease), l.Profile}, []string{response.Header.Get("Offstage-Lease"), "a/b"})

	_, response, _ = websocket.Dial(a.Context(), url+"&wait=false", nil) //nolint:bodyclose // the library closes it
	rig.Equal(t, "the status of a second", response.StatusCode, http.StatusServiceUnavailable)
	_ = ws.CloseNow()
	a.AwaitStatus("the lease's end", func(s protocol.Status) bool { return len(s.BrowserLeases) == 0 })
}
