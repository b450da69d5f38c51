//go:build linux && lab

package allocators

import (
	"context"
	"fmt"
	"net/url"
	"path/filepath"
	"testing"

	"github.com/offstage-dev/offstage/internal/browser/devtools"
	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

func TestDockerBrowserCanBeTakenOverOnThePage(t *testing.T) {
	t.Parallel()
	w := newWorld(t, docker)
	w.start()
	l := w.takeAs(protocol.LeaseRequest{Tag: "contained", Wait: true, Browser: &protocol.BrowserRequest{Profile: "work"}})
	const field = `<textarea style="position: fixed; inset: 0; width: 100%; height: 100%; background: #1090c0"
		oninput="document.title = JSON.stringify(value)"></textarea>`
	w.do(l.Browser, func(c *devtools.Conn, ctx context.Context) error {
		return c.Call(ctx, "Target.createTarget", devtools.Params{"url": "data:text/html," + url.PathEscape(field)}, nil)
	})

	script := filepath.Join(rig.Root(), "e2e", "watching", "testdata", "operator.mjs")
	operator := w.Start(rig.Need(t, "node"), script, "chrome", rig.Need(t, "chromium"), w.Must("offstage", "ui", "--print"), "contained")
	operator.AwaitStdout("signed in")
	operator.AwaitStdout("typed into contained")
	rig.Await(t, "the line to arrive", func() (arrived bool) {
		w.do(l.Browser, func(c *devtools.Conn, ctx context.Context) error {
			tabs, err := c.Tabs(ctx)
			for _, tab := range tabs {
				arrived = arrived || tab.Title == `"ada 42\n"`
			}
			return err
		})
		return arrived
	})
	fmt.Fprintln(operator.Stdin)
	operator.Exits(0)
	w.awaitNoLease()
}
