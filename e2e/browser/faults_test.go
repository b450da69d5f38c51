//go:build linux

package browser

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/coder/websocket"

	"github.com/offstage-dev/offstage/internal/browser/devtools"
	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

// startRun starts a run with a browser, and returns it with its cdp_url.
func (w *world) startRun(flags ...string) (*rig.Process, string) {
	run := w.Start("offstage", "run", flags, "--", "fixture", "linger", "OFFSTAGE_CDP_URL")
	run.Line()
	return run, run.Line()
}

func TestAKilledHoldersBrowserGoesAndAStrangersStays(t *testing.T) {
	w := newWorld(t)
	outsider := w.startOutsider(filepath.Join(w.Dir, "outsider"))
	rig.Await(t, "the outsider", func() bool { return exists(filepath.Join(w.Dir, "outsider", "SingletonLock")) })
	run, url := w.startRun("--browser")
	w.tabAt(url).visit().eval(`setTimeout(() => { for (;;); })`)
	ours := w.matching(`--user-data-dir=\S+/browsers/`, "")
	if len(ours) < 2 {
		t.Fatalf("the browser has only the processes %v", ours)
	}
	run.Kill()
	rig.AwaitGone(t, ours...)
	w.awaitSurfaces(0)
	rig.Equal(t, "whether the outsider runs", outsider.Running(), true)
}

func TestABrowsersDeathEndsItsLeaseAndEverybodyHearsWhy(t *testing.T) {
	w := newWorld(t, "--sweep-interval", "1h")
	run := w.Start("offstage", "run", "--browser", "--", "fixture", "linger", "OFFSTAGE_CDP_WS")
	run.Line()
	ws, _, err := websocket.Dial(w.Context(), run.Line(), nil) //nolint:bodyclose // the library closes it
	rig.Check(t, err)
	var temp string
	text, _ := os.ReadFile(filepath.Join(w.Home, "browsers/s1/traces.json"))
	if temp = rig.Decode[struct{ Temp string }](t, string(text)).Temp; !exists(temp) {
		t.Fatalf("the browser has no folder at %q", temp)
	}

	rig.Kill(w.browsers()[0])
	rig.Match(t, run.Exits(125).Stderr, "its browser has gone: the browser exited with status 137")
	if _, _, err = ws.Read(w.Context()); websocket.CloseStatus(err) == -1 {
		t.Errorf("the WebSocket was not closed in good order: %v", err)
	}
	_, err = w.Client().Attach(w.Context(), 1)
	rig.Match(t, err.Error(), "lease 1 has ended: surface_failed")
	w.awaitNothingLeft()
	rig.Equal(t, "whether its temporary folder is left", exists(temp), false)
}

func TestAnIdleBrowserThatHangsIsReplaced(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	w := newWorld(t, "--spares", 1)
	w.take(want{Headless: true}).release()
	spare := w.AwaitStatus("a spare", func(s protocol.Status) bool {
		return len(s.Surfaces) == 1 && s.Surfaces[0].State == protocol.SurfaceReady
	}).Surfaces[0]
	hung := w.browsers()[0]
	rig.Freeze(t, hung)
	h := w.take(want{Headless: true})
	if h.Browser.Surface == spare.Surface {
		t.Fatal("a browser that does not answer was handed out")
	}
	h.visit()
	rig.AwaitGone(t, hung)
}

func TestAPageAndItsURLOutliveTheBroker(t *testing.T) {
	w := newWorld(t)
	run, url := w.startRun("--profile", "work")
	before := w.tabAt(url).visit()
	before.eval(`window.state = "kept"`)
	api := w.API()
	timed := api.Take(`{"browser":{"headless":true},"ttl_ms":600000}`)
	void := w.take(want{Headless: true})

	crashed := w.KillBroker()
	<-before.conn.Done()
	w.AwaitStatus("run to bring the broker back", func(s protocol.Status) bool { return s.Broker.PID != crashed })
	rig.Equal(t, "the page", w.tabAt(url).eval("state"), "kept")
	rig.Equal(t, "the API's address and token", w.API().HTTP, api.HTTP)
	w.tabAt(timed.Browser.CDPURL).visit()
	w.tabAt("http://" + timed.Browser.CDPAddr).visit()
	if _, err := devtools.Dial(w.Context(), void.Browser.CDPURL); err == nil {
		t.Error("a lease that only a connection kept outlived the broker")
	}
	w.awaitSurfaces(2)
	rig.Equal(t, "a second holder", w.refusal(want{Profile: "work"}).Code, protocol.Full)

	w.Must("offstage", "restart")
	rig.Equal(t, "the page after a restart", w.tabAt(url).eval("state"), "kept")
	_ = run.Stdin.Close()
	run.Exits(0)
	if next := w.take(want{Profile: "work"}); next.Browser.CDPAddr == timed.Browser.CDPAddr || next.Browser.CDPAddr == void.Browser.CDPAddr {
		t.Errorf("%s was used again at once", next.Browser.CDPAddr)
	}
}

func TestAWaiterThatGoesDuringAStartLeavesItToTheNext(t *testing.T) {
	w := newWorld(t)
	gate := filepath.Join(w.Dir, "gate")
	rig.Check(t, syscall.Mkfifo(gate, 0o600))
	w.Must("offstaged", "restart", "--browsers", 1, "--browser-path", w.Write("slow", fmt.Sprintf("#!/bin/sh\ncat '%s'\nexec chromium \"$@\"\n", gate)))
	first := w.Start("offstage", "run", "--headless", "--", "true")
	starting := w.AwaitStatus("a start", func(s protocol.Status) bool { return len(s.Surfaces) == 1 }).Surfaces[0]
	rig.Match(t, w.Exits(125, "offstage", "run", "--headless", "--wait-timeout", "1ms", "--", "true").Stderr, "gave up waiting for a browser")
	next := w.Start("offstage", "run", "--headless", "--", "fixture", "env", "OFFSTAGE_CDP_WS")
	w.AwaitWaiters(1)
	first.Kill()
	w.AwaitWaiters(0)
	rig.Check(t, os.WriteFile(gate, nil, 0))
	rig.Match(t, next.Exits(0).Stdout, "/"+starting.Surface+"\n")
	w.awaitNothingLeft()
}

func TestABrowserThatCannotStartSaysWhyAndLeavesNothing(t *testing.T) {
	for name, c := range map[string]struct{ script, says string }{
		"missing":    {"", `--browser-path cannot be run.*apt-get install chromium`},
		"exits":      {"echo libnss3.so: not found >&2; exit 127", `exited with status 127.*libnss3\.so: not found`},
		"no sandbox": {"echo 'FATAL: No usable sandbox!' >&2; seq 2000 >&2; exit 1", `no usable sandbox.*--browser-arg --no-sandbox`},
		"snap":       {"# exec /snap/bin/chromium\necho Permission denied >&2; exit 21", `it is a snap.*--browser-path.*Permission denied`},
		"hangs":      {"exec sleep 1000", `did not start within 2s \(--start-timeout\)`},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			path, flags := filepath.Join(w.Dir, "browser"), []string{"--browsers", "1", "--spares", "1"}
			if c.script != "" {
				w.Write(path, "#!/bin/sh\n"+c.script+"\n")
			}
			if name == "hangs" {
				flags = append(flags, "--start-timeout", "2s")
			}
			w.Must("offstaged", "restart", "--browser-path", path, flags)
			for _, b := range []want{{}, work} { // the second request shows that the first one freed its capacity
				refusal := w.refusal(b)
				rig.Equal(t, "the code", refusal.Code, protocol.StartFailed)
				rig.Match(t, refusal.Message, c.says)
				w.awaitNothingLeft()
			}
			rig.Equal(t, "whether a profile was left", exists(w.folder("work")), false)
		})
	}
}

func TestTheSandboxIsDroppedUnaskedOnlyForRoot(t *testing.T) {
	w := newWorld(t)
	if result := w.Run("unshare", "--map-user=1000", "true"); result.Code != 0 {
		rig.Lacks(t, "this user may not make namespaces: "+result.Stderr)
	}
	browser := w.Write("browser", "#!/bin/sh\ncase $* in *--no-sandbox*) exit 10;; esac\nexit 11\n")
	for uid, says := range map[int]string{0: "status 10", 1000: "status 11"} {
		w.StopBroker()
		w.Must("unshare", fmt.Sprint("--map-user=", uid), "offstaged", "start", "--spares", 0, "--browser-path", browser)
		rig.Match(t, w.refusal(want{Headless: true}).Message, says)
	}
}

func TestHeadlessNeedsNoXServer(t *testing.T) {
	w := newWorld(t, "--xvfb-path", "/nonexistent/Xvfb")
	rig.Match(t, w.refusal(want{}).Message, "a headed browser needs a desktop.*--xvfb-path")
	w.take(want{Headless: true}).visit()
}

func TestHeavyPagesRenderWithASmallDevShm(t *testing.T) {
	w := newWorld(t)
	// Debian's chromium is a wrapper script that would itself add the flag under test.
	if binary := "/usr/lib/chromium/chromium"; exists(binary) {
		w.Setenv("OFFSTAGE_BROWSER_PATH", binary)
	}
	w.withMemory("size=1m", 0)
	p := w.take(want{}).visit()
	// Chromium 156 uses memfd for shared memory, so it renders even without the flag. Older versions crash.
	rig.Match(t, w.Processes()[w.browsers()[0]], " --disable-dev-shm-usage ")
	p.eval(`for (let i = 0; i < 8; i++) {
		const c = document.body.appendChild(Object.assign(document.createElement("canvas"), {width: 2048, height: 2048}));
		c.getContext("2d").fillRect(0, 0, 2000, 2000);
	}`)
	var shot struct{ Data string }
	rig.Check(t, p.conn.CallIn(w.Context(), p.session, "Page.captureScreenshot", nil, &shot))
	rig.Equal(t, "whether it is a PNG", strings.HasPrefix(shot.Data, "iVBOR"), true)
}

func TestPDPPsVariablesCountWhereOursAreAbsent(t *testing.T) {
	w := newWorld(t)
	w.StopBroker()
	w.Setenv("PDPP_NEKO_LEASE_SWEEP_INTERVAL_MS", "soon")
	rig.Match(t, w.Exits(2, "offstaged").Stderr, `PDPP_NEKO_LEASE_SWEEP_INTERVAL_MS="soon"`)
	w.Setenv("PDPP_NEKO_IDLE_TTL_MS", "1")
	w.Broker("--sweep-interval", "1h")
	w.take(work).release()
	w.awaitNothingLeft()

	w.StopBroker()
	w.Write(filepath.Join(w.Home, "config.toml"), `idle-ttl = "24h"`)
	w.Broker("--sweep-interval", "1h")
	w.take(work).release()
	w.awaitSurfaces(1)
	rig.Match(t, w.Must("offstage", "ps"), `work +(24h|23h5)`)
}

func TestABrowserWhoseStartIsInterruptedIsStartedAgain(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	w := newWorld(t)
	// The browser's script runs and removes the file "fault", if there is one. The X server's script records its pid.
	w.Must("offstaged", "restart", "--start-timeout", "1h", "--spares", 0,
		"--browser-path", w.Write("faulty", fmt.Sprintf("#!/bin/sh\ncd '%s'\nmv fault used && . ./used\nexec chromium \"$@\"\n", w.Dir)),
		"--xvfb-path", w.Write("server", fmt.Sprintf("#!/bin/sh\necho $$ >'%s/x'\nexec '%s' \"$@\"\n", w.Dir, rig.Need(t, "Xvfb"))))
	for _, fault := range []string{"kill -KILL $PPID; exit", "kill -STOP $(cat x)", "kill -KILL $(cat x)"} {
		w.Write("fault", fault)
		w.take(want{}).release()
		rig.Equal(t, "the fault that happened", w.Read("used"), fault)
	}
	w.Write("fault", "cp used fault; kill -KILL $$")
	rig.Match(t, w.refusal(want{Headless: true}).Message, "the browser's start was interrupted.*status 137")
	w.awaitNothingLeft()
}
