//go:build linux

package browser

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/remote"
	"github.com/coder/websocket"

	"github.com/offstage-dev/offstage/internal/browser/devtools"
	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

func TestPlaywrightAndPuppeteerTakeBothURLsAtOnce(t *testing.T) {
	w := newWorld(t)
	script := filepath.Join(rig.Root(), "e2e/browser/testdata/clients.mjs")
	rig.Equal(t, "the titles", w.Must("offstage", "run", "--browser", "--", rig.Need(t, "node"), script, w.site), "page0\npage1\npage2\npage3")
	w.awaitNothingLeft()
}

func TestChromedpTakesBothURLs(t *testing.T) {
	h := newWorld(t).take(want{Headless: true})
	for _, url := range []string{h.Browser.CDPURL, h.Browser.WSURL} {
		allocator, disconnect := remote.NewAllocator(h.Context(), url)
		ctx, closeTab := chromedp.NewContext(allocator)
		rig.Check(t, chromedp.Do(ctx, chromedp.Navigate(h.site+"/seen")))
		title, err := chromedp.Run(ctx, chromedp.Title())
		rig.Check(t, err)
		rig.Equal(t, "the title", title, "seen")
		closeTab()
		disconnect()
	}
}

func TestChromedriverTakesTheBareAddress(t *testing.T) {
	h := newWorld(t).take(want{})
	h.Start(rig.Need(t, "chromedriver"), fmt.Sprint("--port=", h.LastPort)).AwaitStdout("started successfully")
	call := func(method, path, body string) string {
		status, reply := rig.Fetch(h.Context(), http.DefaultClient, method, fmt.Sprintf("http://127.0.0.1:%d/session%s", h.LastPort, path), body)
		rig.Equal(t, "the status of "+reply, status, http.StatusOK)
		return reply
	}
	made := call("POST", "", fmt.Sprintf(`{"capabilities":{"alwaysMatch":{"goog:chromeOptions":{"debuggerAddress":%q}}}}`, h.Browser.CDPAddr))
	session := "/" + rig.Match(t, made, `"sessionId":"(\w+)"`)[1]
	call("POST", session+"/url", fmt.Sprintf(`{"url":"%s/driven"}`, h.site))
	rig.Equal(t, "the title", call("GET", session+"/title", ""), `{"value":"driven"}`)
	call("DELETE", session, "")
}

// Chromium itself refuses a named Host and an Origin, so this shows that the gateway passes on neither.
func TestTheSecretAdmitsANamedHostAndAnOrigin(t *testing.T) {
	h := newWorld(t).take(want{Headless: true})
	onMainPort := "http" + strings.TrimPrefix(strings.Split(h.Browser.WSURL, "/devtools/")[0], "ws")
	origin := &websocket.DialOptions{Host: "broker.test:9", HTTPHeader: http.Header{"Origin": {"https://elsewhere.test"}}}
	for _, base := range []string{h.Browser.CDPURL, onMainPort} {
		_, listing := rig.Fetch(h.Context(), http.DefaultClient, "GET", base+"/json/list", "", "Host", "broker.test:9", "Origin", "https://elsewhere.test")
		path := rig.Match(t, listing, `"webSocketDebuggerUrl": "ws://broker\.test:9(/cdp/\w+/devtools/page/\w+)"`)[1]
		ws, _, err := websocket.Dial(h.Context(), strings.Split(base, "/cdp/")[0]+path, origin) //nolint:bodyclose // the library closes it
		rig.Check(t, err)
		rig.Check(t, ws.Write(h.Context(), websocket.MessageText, []byte(`{"id":1,"method":"Page.getFrameTree"}`)))
		_, reply, err := ws.Read(h.Context())
		rig.Check(t, err)
		rig.Match(t, string(reply), `"frameTree"`)
		_ = ws.CloseNow()

		status, _ := rig.Fetch(h.Context(), http.DefaultClient, "GET", base+"X/json/list", "")
		rig.Equal(t, "the status with a wrong secret", status, http.StatusNotFound)
	}
}

func TestAThrowawayPassesNothingOnAndItsURLsDie(t *testing.T) {
	w := newWorld(t, "--spares", 1)
	a := w.take(want{Headless: true})
	old := a.visit()
	old.logIn("a")
	a.release()
	<-old.conn.Done()

	b := w.take(want{Headless: true})
	rig.Equal(t, "what the next holder sees", b.visit().login(), loggedOut)
	for _, endpoint := range []string{a.Browser.CDPURL, "http://" + a.Browser.CDPAddr} {
		if _, err := devtools.Dial(w.Context(), endpoint); err == nil {
			t.Errorf("%s outlived its lease", endpoint)
		}
	}
	_, response, err := websocket.Dial(w.Context(), a.Browser.WSURL, nil) //nolint:bodyclose // the library closes it
	if err == nil || response.StatusCode != http.StatusNotFound {
		t.Errorf("ws_url outlived its lease: %v", err)
	}
}

func TestTheBrowserOutlivesItsLastTab(t *testing.T) {
	w := newWorld(t)
	for _, headless := range []bool{false, true} {
		h := w.take(want{Headless: headless})
		conn := w.connect(h.Browser.CDPURL)
		tabs := w.tabs(conn)
		rig.Equal(t, "the tabs to begin with", len(tabs), 1)
		rig.Check(t, conn.Call(w.Context(), "Target.closeTarget", devtools.Params{"targetId": tabs[0].ID}, nil))
		rig.Await(t, "the tab to close", func() bool { return len(w.tabs(conn)) == 0 })
		_, err := conn.NewTab(w.Context())
		rig.Check(t, err)
		h.visit()
		h.release()
	}
}

func TestRunGivesASlotOnlyWhenAsked(t *testing.T) {
	w := newWorld(t)
	w.Unsetenv("DISPLAY")
	show := []string{"fixture", "env", "OFFSTAGE_SLOT", "DISPLAY", "OFFSTAGE_CDP_URL", "OFFSTAGE_CDP_WS", "OFFSTAGE_CDP_ADDR"}
	const addresses = `http://127\.0\.0\.1:\d+/cdp/\w+\nws://\S+/devtools/browser/\w+\n127\.0\.0\.1:\d+$`
	rig.Match(t, w.Must("offstage", "run", "--headless", "--", show), `^0\n\n`+addresses)
	rig.Match(t, w.Must("offstage", "run", "--headless", "--desktop", "--", show), `^1\n:\d+\n`+addresses)
	rig.Equal(t, "the leases left", w.Status().BrowserLeases, []protocol.Lease{})
	if secret := `/cdp/`; strings.Contains(w.Log()+w.Must("offstage", "ps", "--json"), secret) {
		t.Error("a lease's secret is in the log or in status")
	}
}
