//go:build linux

package parity

import (
	"slices"
	"testing"
)

func TestADesktopHasTheSameResolution(t *testing.T) {
	r, ways := newDesktopRig(t, "xdpyinfo", "xrandr", "xdotool", "/usr/bin/python3")
	r.Broker("--max", 1)
	const server = `xdpyinfo | grep -E 'dimensions|resolution' | sed 's/^ *//; s/  */ /g';`
	const qt, high = `/usr/bin/python3 qt.py`, "-screen 0 1280x1024x24 -dpi 144"
	stock := onDisplay(t, r, slices.Concat(ways.stock, []string{"-s", high}), server+qt)
	expect(t, stock, observations{"resolution": "144x144 dots per inch", "Qt resolution": "144 144 1.0"})
	// This lease changes the resolution afterwards, which the scrub must undo for the next.
	compare(t, stock, onDisplay(t, r, slices.Concat(ways.run, []string{"--dpi", "144"}), server+qt+"; xrandr --dpi 50 2>/dev/null || true"), nil)
	expect(t, onDisplay(t, r, slices.Concat(ways.dropIn, []string{"-s", high}), server), observations{"resolution": stock["resolution"]})

	r.KillBroker() // the next broker adopts the desktop, and must learn its resolution
	r.Broker("--max", 1)
	compare(t, onDisplay(t, r, ways.stock, server), onDisplay(t, r, ways.run, server), nil)
}
