//go:build linux

package browser

import (
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
)

// Selenium uses the existing tab, and a page that lacks the focus gets no focus or blur events.
func TestEachHoldersFirstTabHasTheFocus(t *testing.T) {
	w := newWorld(t)
	for _, holder := range []string{"first", "second", "one after a resize"} {
		h := w.take(want{Profile: "work"})
		p := h.visit()
		rig.Await(t, "the focus in the page of the "+holder, func() bool { return p.eval("String(document.hasFocus())") == "true" })
		if holder == "second" { // the next holder then gets a new window
			p.setBounds(params{"width": 600, "height": 500})
		}
		h.release()
	}
}
