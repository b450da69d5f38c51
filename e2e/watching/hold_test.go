//go:build linux

package watching

import (
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/coder/websocket"

	"github.com/offstage-dev/offstage/internal/testing/rig"
)

const heldLink = `lease (\d+) is held .*\noffstage: open it at (\S+)\n`

func TestTheLinkToAHeldLeaseOpensOnlyThatLease(t *testing.T) {
	w := newWorld(t, "--trust-members")
	rig.Need(t, "node")
	rig.Need(t, "x11vnc")
	other := w.Must("offstage", "run", "--no-desktop", "--detach", "--", "sleep", 999)
	u := w.signedIn()

	// A member's script fails in a browser on demand, on a broker that it reaches over HTTP.
	asAda := []string{"--url", w.api.URL, "--token-file", w.Write("token", w.Must("offstage", "token", "add", "ada"))}
	script := filepath.Join(rig.Root(), "e2e", "watching", "testdata", "fails.mjs")
	run := w.Start("offstage", "run", asAda, "--browser", "--headless", "--on-demand", "--hold-on-failure", "1h", "--", "node", script, w.pageOf(filled(teal)))
	held := run.AwaitStderr(heldLink)
	w.awaitScreen(held[1], teal)
	u.open(held[2])
	u.reads("#mode", "Watching")
	u.sees("#stage canvas", teal)
	rig.Equal(t, "what is left of the secret in the address", u.eval("location.hash"), "#lease="+held[1])
	run.Signal(syscall.SIGINT)
	run.Exits(1)
	u.reads("#signed-out", "Lease "+held[1]+" has ended")
	u.open(held[2])
	u.reads("#signed-out", "This link no longer works")

	// A window outlives the command that opened it. The link outlasts a reload and the broker, and can end its own lease.
	run = w.Start("offstage", "run", "--screen", "640x480", "--hold-on-failure", "1h", "--", "sh", "-c", `"$@" & exit 3`, "sh", xterm(orange, "sleep 999"))
	held = run.AwaitStderr(heldLink)
	u.open(held[2])
	u.sees("#stage canvas", orange)
	w.Must("offstage", "restart")
	u.eval("window.stale = true")
	u.call("Page.reload", nil)
	u.await("window.stale", "<nil>")
	u.reads("#mode", "Watching")
	u.sees("#stage canvas", orange)
	u.click("#leave")
	rig.Equal(t, "the cards", u.eval(`[...document.querySelectorAll(".cards > *")].map((e) => e.id).join()`), "lease-"+held[1])
	u.lacks("aside")
	_, key, _ := strings.Cut(held[2], "#key=")
	streams := []*websocket.Conn{w.stream("feed", key), w.stream("feed?help", key), w.stream("view/desktop-"+held[1], key)}
	u.click(card(held[1]) + " .end")
	u.click("#yes")
	run.Exits(3)
	u.reads("#signed-out", "Lease "+held[1]+" has ended")
	for _, stream := range streams {
		var err error
		for ctx := w.Context(); err == nil; {
			_, _, err = stream.Read(ctx)
			rig.Check(t, ctx.Err())
		}
	}

	// The key that this browser had from offstage ui is untouched.
	u.open(w.api.URL)
	u.reads(card(other), "sleep 999")
}

// stream opens one of the page's WebSockets, and reads its first message.
func (w *world) stream(path, key string) *websocket.Conn {
	w.t.Helper()
	conn, _, err := websocket.Dial(w.Context(), w.api.URL+"/ui/"+path, &websocket.DialOptions{Subprotocols: []string{"offstage", "key." + key}}) //nolint:bodyclose // Dial closes it
	rig.Check(w.t, err)
	w.t.Cleanup(func() { _ = conn.CloseNow() })
	_, _, err = conn.Read(w.Context())
	rig.Check(w.t, err)
	return conn
}
