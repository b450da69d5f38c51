//go:build linux

package browser

import (
	"strings"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

func TestAHeadedBrowserFollowsItsLeaseOntoWayland(t *testing.T) {
	w := newWorld(t)
	rig.Need(t, "sway")
	for range 2 { // the second holder gets the same browser, after its reset
		grant, c := w.Lease(protocol.LeaseRequest{DesktopKind: protocol.Wayland, Screen: "1600x1200", Scale: 2, Browser: &want{Profile: "work"}, Wait: true})
		h := holder{world: w, Grant: grant, client: c}
		p := h.visit()
		rig.Await(t, "the page to have the focus and the scale", func() bool {
			return p.eval("[document.hasFocus(), devicePixelRatio, screen.width, outerWidth <= 832].join()") == "true,2,800,true"
		})
		w.Must("offstage", "screenshot", grant.Lease, "-o", "shot.png")
		h.release()
	}
	for _, line := range w.Processes() {
		if strings.Contains(line, "Xvfb") || strings.Contains(line, "--ozone-platform=x11") {
			t.Errorf("the browser uses X: %.200s", line)
		}
	}
	rig.Equal(t, "the browser", w.Status().Surfaces[0].Options, "screen 1600x1200, Wayland at scale 2")
}
