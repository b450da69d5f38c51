//go:build linux

package firefox

import (
	"bufio"
	"fmt"
	"image/color"
	"image/png"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/offstage-dev/offstage/internal/browser/firefox"
	"github.com/offstage-dev/offstage/internal/system/proc"
	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

func TestAThrowawayServesOneClientAfterAnother(t *testing.T) {
	w := newWorld(t)
	w.Write("marker/manifest.json", `{"manifest_version": 2, "name": "marker", "version": "1", "content_scripts": [{"matches": ["<all_urls>"], "js": ["mark.js"], "run_at": "document_end"}]}`)
	w.Write("marker/mark.js", `document.body.id = "marked"`)
	w.Write(w.Home+"/config.toml", fmt.Sprintf("browser-arg = ['--only-for-chromium']\n[preset.marker]\nextensions = [%q]\n", w.Dir+"/marker"))
	w.Setenv("OFFSTAGE_PROXY", strings.Replace(w.site, "//", "//ada:secret@", 1))
	run := w.Start("offstage", "run", "--firefox", "--headless", "--no-desktop", "--timezone", "Asia/Tokyo", "--locale", "de-DE", "--screen", "900x700",
		"--preset", "marker", "--", "fixture", "linger", "OFFSTAGE_LEASE", "OFFSTAGE_BIDI_WS", "OFFSTAGE_MARIONETTE_PORT", "OFFSTAGE_CDP_URL")
	run.Line()
	h := holder{world: w, Grant: protocol.Grant{Lease: int64(run.Number()), Browser: &protocol.Browser{BiDiURL: run.Line(), MarionettePort: run.Number()}}}
	h.Env = map[string]string{"OFFSTAGE_BIDI_WS": h.Browser.BiDiURL, "OFFSTAGE_MARIONETTE_PORT": fmt.Sprint(h.Browser.MarionettePort)}
	rig.Equal(t, "OFFSTAGE_CDP_URL", run.Line(), "")

	h.refusesBadCapabilities()
	s := w.connect(h.Browser.BiDiURL, nil)
	s.visit("http://shop.test/shop")
	rig.Equal(t, "the options", s.eval(`[Intl.DateTimeFormat().resolvedOptions().timeZone, navigator.language, screen.width, outerHeight, document.body.id].join()`),
		"Asia/Tokyo,de-DE,900,700,marked")
	h.hasNoPort()
	h.keepsOthersFromTheSession()
	h.showsTeal()
	rig.Equal(t, "the title, which the first client can still read", s.eval("document.title"), "shop")
	rig.Check(t, s.CloseNow())
	h.showsTeal()
	h.servesRealClients()

	s = w.connect(h.Browser.BiDiURL, nil)
	s.eval("window.kept = 'yes'")
	w.KillBroker()
	rig.Await(t, "the same address to work again", func() bool {
		b, err := rig.DialBiDi(w.Context(), h.Browser.BiDiURL, nil)
		s = session{w, b}
		return err == nil
	})
	rig.Equal(t, "what the adopted browser's page has kept", s.eval("kept"), "yes")
	rig.Check(t, s.CloseNow())
	marionette := h.dialMarionette()
	rig.Match(t, marionette(`[0,1,"WebDriver:NewSession",{}]`), `"browserName":"firefox"`)
	rig.Match(t, marionette(`[0,2,"Marionette:Quit",{"flags":["eForceQuit"]}]`), `^\[1,2,null,`)

	s = w.connect(h.Browser.BiDiURL, nil)
	s.post(`requestAnimationFrame(() => requestAnimationFrame(() => setTimeout(() => {
		const request = new XMLHttpRequest(); request.open("GET", "/hanging", false); request.send(); for (;;);
	}))); new Promise(() => {})`)
	rig.Await(t, "the page to hang", func() bool { return strings.Contains(fmt.Sprint(w.requested()), "/hanging") })
	h.showsTeal()
	run.Kill()
	_, _, err := s.Conn.Read(w.Context())
	rig.Match(t, fmt.Sprint(err), "StatusGoingAway.*ended")
	rig.Equal(t, "Marionette's reply once the lease has ended", marionette(`[0,3,"WebDriver:NewSession",{}]`), "")
	w.awaitNoBrowser()
	rig.Equal(t, "all that Firefox asked of its proxy", w.requested(), []string{"shop.test/hanging Basic YWRhOnNlY3JldA==", "shop.test/shop Basic YWRhOnNlY3JldA=="})
	w.homeIsUntouched()
}

func (w *world) homeIsUntouched() {
	w.t.Helper()
	written, _ := filepath.Glob(filepath.Join(w.Getenv("HOME"), "*"))
	for _, path := range written {
		rig.Equal(w.t, "what was written to the user's home", filepath.Base(path), "Downloads") // a profile's download folder
	}
}

// hasNoPort checks that no process of Firefox listens for TCP connections.
func (h holder) hasNoPort() {
	h.t.Helper()
	pids, listening := h.pids("firefox-esr"), map[string]bool{}
	ipv6, _ := os.ReadFile("/proc/net/tcp6") // a kernel may have none
	for line := range strings.Lines(h.Read("/proc/net/tcp") + string(ipv6)) {
		const state, inode = 3, 9
		if row := strings.Fields(line); row[state] == "0A" {
			listening["socket:["+row[inode]+"]"] = true
		}
	}
	rig.Equal(h.t, "Firefox's processes were found", len(pids) > 0, true)
	for _, pid := range pids {
		files, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
		for _, file := range files {
			if target, _ := os.Readlink(file); listening[target] {
				h.t.Errorf("%q listens on a TCP port", proc.Args(pid))
			}
		}
	}
}

// dialMarionette returns a function that sends a command and returns the reply, or "" if the connection has ended.
func (h holder) dialMarionette() func(command string) string {
	h.t.Helper()
	conn, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", h.Browser.MarionettePort))
	rig.Check(h.t, err)
	h.t.Cleanup(func() { _ = conn.Close() })
	in := bufio.NewReader(conn)
	_, err = firefox.ReadPacket(in)
	rig.Check(h.t, err)
	return func(command string) string {
		_ = firefox.WritePacket(conn, []byte(command))
		reply, _ := firefox.ReadPacket(in)
		return string(reply)
	}
}

// refusesBadCapabilities leaves a client of each protocol connected, neither of which may keep the session from the next.
func (h holder) refusesBadCapabilities() {
	h.t.Helper()
	conn, _, err := websocket.Dial(h.Context(), h.Browser.BiDiURL, nil) //nolint:bodyclose // the library closes it
	rig.Check(h.t, err)
	h.t.Cleanup(func() { _ = conn.CloseNow() })
	bad := rig.Params{"capabilities": rig.Params{"alwaysMatch": rig.Params{"acceptInsecureCerts": "yes"}}}
	rig.Match(h.t, fmt.Sprint((&rig.BiDi{Conn: conn}).Call(h.Context(), "session.new", bad, nil)), "acceptInsecureCerts")
	rig.Match(h.t, h.dialMarionette()(`[0,1,"WebDriver:NewSession",{"acceptInsecureCerts":"yes"}]`), `^\[1,1,\{"error".*acceptInsecureCerts`)
}

// keepsOthersFromTheSession is called while a client has the session.
func (h holder) keepsOthersFromTheSession() {
	h.t.Helper()
	refused := make(chan error)
	ctx := h.Context()
	go func() { _, err := rig.DialBiDi(ctx, h.Browser.BiDiURL, nil); refused <- err }()
	marionette := h.dialMarionette()
	rig.Match(h.t, marionette(`[0,1,"WebDriver:GetTitle",{}]`), "invalid session id")
	rig.Match(h.t, marionette(`[0,2,"WebDriver:NewSession",{}]`), "session not created.*another client has")
	rig.Match(h.t, fmt.Sprint(<-refused), "session not created.*another client has")
	rig.Equal(h.t, "the reply to a command that is not one", marionette(`{}`), "")

	const stranger = `exec 3<>/dev/tcp/127.0.0.1/$0; printf '31:[0,1,"WebDriver:NewSession",{}]' >&3; cat <&3`
	rig.Match(h.t, h.Must("setpriv", h.As(rig.Nobody), "bash", "-c", stranger, h.Browser.MarionettePort), "belongs to user nobody, and marionette_port admits only")
}

func (h holder) showsTeal() {
	h.t.Helper()
	rig.Await(h.t, "the screenshot to be teal", func() bool {
		h.Must("offstage", "screenshot", h.Lease, "-o", "shot.png")
		m, err := png.Decode(strings.NewReader(h.Read("shot.png")))
		rig.Check(h.t, err)
		return color.RGBAModel.Convert(m.At(m.Bounds().Dx()/2, m.Bounds().Dy()/2)) == color.RGBA{0x10, 0x90, 0xc0, 0xff}
	})
}

// servesRealClients has Puppeteer and Selenium each be killed, and then each close the browser.
func (h holder) servesRealClients() {
	h.t.Helper()
	testdata := filepath.Join(rig.Root(), "e2e", "firefox", "testdata")
	puppeteer := []string{rig.Need(h.t, "node"), filepath.Join(testdata, "puppeteer.mjs")}
	selenium := []string{rig.Need(h.t, "/usr/bin/python3"), filepath.Join(testdata, "driver.py"), rig.Geckodriver(h.t)}
	start := func(command []string, then string) *rig.Process {
		p := h.Under(h.Grant, command[0], command[1:], then)
		rig.Equal(h.t, "the title that "+command[0]+" read", p.Line(), "shop")
		return p
	}
	start(puppeteer, "stay").Kill()
	script := start(selenium, "stay")
	defer rig.Kill(script.Number()) // geckodriver outlives its script, and stays connected
	script.Kill()
	start(puppeteer, "close").Exits(0)
	start(selenium, "quit").Exits(0)
}
