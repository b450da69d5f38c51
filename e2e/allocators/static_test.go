//go:build linux

package allocators

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/offstage-dev/offstage/internal/browser/devtools"
	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

func TestStatic(t *testing.T) {
	rig.Need(t, "chromium")
	conform(t, staticKind)
}

var staticKind = kind{fixed: true, noCopy: true, noLogin: true, noProfileList: true, noOptions: true, setUp: func(t *testing.T, _ *rig.Rig) backend {
	owner := rig.New(t)
	// Use a host name rather than an IP address, as one would for a container.
	endpoint := fmt.Sprint("http://localhost:", owner.FirstPort)
	start := func() {
		args := []string{"--headless", "--disable-background-networking", fmt.Sprint("--remote-debugging-port=", owner.FirstPort), "--user-data-dir=" + filepath.Join(owner.Dir, "data")}
		if os.Geteuid() == 0 {
			args = append(args, "--no-sandbox")
		}
		owner.Start("chromium", args)
		rig.Await(t, "the browser", func() bool { return devtools.With(owner.Context(), endpoint, (*devtools.Conn).Check) == nil })
	}
	start()
	return backend{
		flags:    []string{"--allocator", "static", "--static-endpoint", endpoint},
		browsers: func() int { return len(chromiums(owner)) },
		kill: func() {
			killChromiums(owner)
			rig.Await(t, "the browser to go", func() bool { return len(owner.Processes()) == 0 })
			start()
		},
	}
}}

func TestAnAbsentStaticBrowserIsNamed(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	rig.Match(t, r.Run("offstaged", "start", "--allocator", "static").Stderr, "needs --static-endpoint")
	r.Broker("--allocator", "static", "--static-endpoint", fmt.Sprint("http://127.0.0.1:", r.FirstPort))
	rig.Match(t, r.Exits(125, "offstage", "run", "--browser", "--", "fixture", "exit", 0).Stderr, "refused.*--static-endpoint")
	rig.Match(t, r.Exits(1, "offstage", "doctor").Stdout, `PROBLEM +browser .*refused`)
}

// After a reboot, another browser may be listening on a stored browser's port. The broker resets its own browser at
// startup, and must not reset that one.
func TestAStrangerAtAStoredAddressKeepsItsTabs(t *testing.T) {
	t.Parallel()
	rig.Need(t, "chromium")
	w := newWorld(t, staticKind)
	w.start()
	w.take("").release()
	w.KillBroker()
	w.kill()
	stranger := &protocol.Browser{CDPURL: w.flags[len(w.flags)-1]}
	w.evaluate(stranger, "data:text/html,<title>mine</title>", "document.title")
	w.start()
	w.AwaitStatus("the stored browser to be dropped", func(s protocol.Status) bool { return len(s.Surfaces) == 0 })
	rig.Match(t, fmt.Sprint(w.tabs(stranger)), "mine")

	// A stored browser is also not lent once the settings name a different one.
	w.take("").release()
	w.Must("offstaged", "restart", "--static-endpoint", fmt.Sprint("http://127.0.0.1:", w.FirstPort))
	rig.Match(t, w.refusal(headless("")), "refused.*--static-endpoint")
}
