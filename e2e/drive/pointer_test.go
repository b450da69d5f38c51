//go:build linux

package drive

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

func TestThePointerClicksDragsAndScrolls(t *testing.T) {
	withAndWithoutWM(t, func(t *testing.T, d *desk) {
		e := d.editor("Canvas", 20, 40)
		d.input("click", 60, 100)
		e.expect("press left 60,100", "release left 60,100")
		d.input("click", 100, 100, "--button", "right", "--hold", "ctrl+shift")
		e.expect("press ctrl+shift+right 100,100", "release ctrl+shift+right 100,100")
		d.input("drag", 50, 120, 251, 173, "--button", "middle")
		e.expect("press middle 50,120", "release middle 251,173")
		d.input("scroll", 70, 110, "down", 2)
		e.expect("wheel 0/-120 70,110", "wheel 0/-120 70,110")
		d.input("scroll", 70, 110, "left", 1, "--hold", "ctrl")
		e.expect("wheel ctrl+120/0 70,110")
		d.input("click", 140, 100, "--count", 2)
		e.expect("press left 140,100", "release left 140,100", "double left 140,100", "release left 140,100")
		d.input("move", 799, 599)
		rig.Match(t, d.Under(d.grant, rig.Need(t, "xdotool"), "getmouselocation").Exits(0).Stdout, "^x:799 y:599 ")
	})
}

func TestKeysFollowAClickToAnotherWindow(t *testing.T) {
	withAndWithoutWM(t, func(t *testing.T, d *desk) {
		left, right := d.editor("Left", 20, 40), d.editor("Right", 400, 40)
		for _, e := range []editor{left, right} {
			d.input("click", e.X+50, e.Y+50)
			d.input("type", e.Title)
			e.Line() // the press
			e.Line() // the release
			rig.Equal(t, "the text", e.text(), e.Title)
		}
	})
}

func TestAClickWaitsForASlowWindowManager(t *testing.T) {
	d := newDesk(t, true)
	d.editor("Canvas", 20, 40)
	d.editor("Other", 400, 40)
	var wm int
	for pid, line := range d.Processes() {
		if strings.Contains(line, "openbox") {
			wm = pid
		}
	}
	if wm == 0 {
		t.Fatal("openbox is not running")
	}
	rig.Freeze(t, wm)
	click := d.Start("offstage", "input", d.grant.Lease, "click", 60, 100)
	rig.Await(t, "the click to begin", func() bool {
		return strings.HasPrefix(d.Under(d.grant, rig.Need(t, "xdotool"), "getmouselocation").Exits(0).Stdout, "x:60 y:100 ")
	})
	// The pause is the fault. It is longer than a command waits for a busy program.
	resume := time.AfterFunc(6*time.Second, func() { _ = syscall.Kill(wm, syscall.SIGCONT) })
	defer resume.Stop()
	click.Exits(0)
	rig.Equal(t, "the clicked window has the focus", d.windows("Canvas")[0].Focused, true)
}

func TestMistakenInputIsExplained(t *testing.T) {
	d := newDesk(t, true)
	for args, message := range map[string]string{
		"":                          "give a lease and an action",
		"tap 1 2":                   `"tap" is not an action`,
		"click 1":                   "two whole numbers",
		"click 1 2.5":               "two whole numbers",
		"drag 1 2 3":                "two whole numbers",
		"click 1 2 --button fourth": `"fourth" is not a button`,
		"click 1 2 --hold s":        `"s" is not a modifier`,
		"move 1 2 --count 2":        "--count does not go with move",
		"scroll 1 2 away":           `"away" is not a direction`,
		"key":                       "give a key",
		"key ctrl+bogus":            `"bogus" is not a key`,
		"type two words":            "one argument",
		"type a\x1bb":               `U\+001B`,
		"type a\xffb":               "not valid UTF-8",
	} {
		rig.Match(t, d.Exits(2, "offstage", "input", d.grant.Lease, strings.Fields(args)).Stderr, message)
	}
	for args, message := range map[string]string{
		"click 800 0":         "off the screen, which runs from 0,0 to 799,599",
		"drag 1 1 1 70000":    "off the screen",
		"click 1 1 --count 0": "from 1 to 3",
		"type lost":           "no window has the focus",
	} {
		rig.Match(t, d.Exits(1, "offstage", "input", d.grant.Lease, strings.Fields(args)).Stderr, message)
	}
	bare, _ := d.Lease(protocol.LeaseRequest{Desktop: new(false)})
	rig.Match(t, d.Exits(1, "offstage", "input", bare.Lease, "key", "a").Stderr, `has no desktop.*\(unsupported\)`)
	rig.Match(t, d.Exits(1, "offstage", "input", 9999, "key", "a").Stderr, `no-lease`)
}
