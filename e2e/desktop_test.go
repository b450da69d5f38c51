//go:build linux

package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/jezek/xgb"
	"github.com/jezek/xgb/xproto"

	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

func init() {
	// reconnect opens and closes the display 300 times.
	rig.Fixtures["reconnect"] = func([]string) error {
		for i := range 300 {
			x, err := xgb.NewConn()
			if err != nil {
				return fmt.Errorf("connection %d: %w", i+1, err)
			}
			x.Close()
		}
		return nil
	}
	// inspect prints two things that no X utility reports: a pixel of the screen, and the keys that are down.
	rig.Fixtures["inspect"] = func([]string) error {
		x, err := xgb.NewConn()
		if err != nil {
			return err
		}
		root := xproto.Drawable(xproto.Setup(x).Roots[0].Root)
		image, imageErr := xproto.GetImage(x, xproto.ImageFormatZPixmap, root, 5, 5, 1, 1, 0xffffff).Reply()
		keys, err := xproto.QueryKeymap(x).Reply()
		if err = errors.Join(imageErr, err); err == nil {
			fmt.Printf("pixel %x\nkeys %x\n", image.Data, keys.Keys)
		}
		return err
	}
}

func TestThirtyTwoRunsAtOnceOnAColdBroker(t *testing.T) {
	slow(t)
	r := newRig(t, "Xvfb", "xprop")
	var runs []*rig.Process
	for range 32 {
		// Each command marks its display, and checks for that mark when it is told to end.
		runs = append(runs, r.Start("offstage", "run", "--no-wait", "--", "sh", "-ec", `
			xprop -root -format MINE 8s -set MINE $$
			echo $DISPLAY
			read line || true
			xprop -root MINE | grep -q "\"$$\""`))
	}
	displays := map[string]bool{}
	for _, run := range runs {
		displays[run.Line()] = true
	}
	rig.Equal(t, "the number of displays", len(displays), 32)
	for half := range slices.Chunk(runs, 16) {
		for _, run := range half {
			rig.Check(t, run.Stdin.Close())
		}
		for _, run := range half {
			run.Exits(0)
		}
	}
}

func TestADisplayIsNeverBusyResetting(t *testing.T) {
	r := newRig(t, "Xvfb")
	grant, _ := start(r).Lease(protocol.LeaseRequest{})
	var programs []*rig.Process
	for range 4 {
		programs = append(programs, r.Under(grant, "fixture", "reconnect"))
	}
	for _, program := range programs {
		program.Exits(0)
	}
}

// survey is a script that prints a line for each part of a desktop's state that a holder can change.
const survey = `
	xprop -root SECRET
	xdotool getmouselocation
	xmodmap -pke | cksum
	xhost | head -1
	xset q | grep timeout
	fixture inspect
	echo $DBUS_SESSION_BUS_ADDRESS`

func TestNothingPassesFromOneLeaseToTheNext(t *testing.T) {
	r := newRig(t, "Xvfb", "dbus-daemon", "xprop", "xdotool", "setxkbmap", "xmodmap", "xhost", "xset", "xsetroot")
	r.Broker("--max", 1)
	look := func(g protocol.Grant) []string {
		return strings.Split(strings.TrimSpace(r.Under(g, "sh", "-ec", survey).Exits(0).Stdout), "\n")
	}
	first, c := r.Lease(protocol.LeaseRequest{})
	fresh := look(first)
	r.Under(first, "sh", "-ec", `
		xprop -root -format SECRET 8s -set SECRET hunter2
		xdotool mousemove 11 12 keydown shift
		setxkbmap de; xhost +; xset s 77; xsetroot -solid red
		cp $XAUTHORITY kept.auth`).Exits(0)
	used := look(first)
	spy := r.Under(first, "xprop", "-root", "-spy", "SECRET") // connected, but with no window
	spy.Line()
	pid := server(t, r, first.Env["DISPLAY"])
	rig.Check(t, c.Release(r.Context(), first.Lease))

	second, _ := r.Lease(protocol.LeaseRequest{})
	rig.Equal(t, "the X server, which is made once", server(t, r, second.Env["DISPLAY"]), pid)
	next, bus := look(second), len(fresh)-1
	for i := range bus {
		if used[i] == fresh[i] || next[i] != fresh[i] {
			t.Errorf("fresh it was %q, then %q, and the next lease has %q", fresh[i], used[i], next[i])
		}
	}
	if next[bus] == fresh[bus] {
		t.Errorf("both leases have the bus %s", next[bus])
	}
	spy.Wait()
	for _, cookie := range []string{first.Env["XAUTHORITY"], "kept.auth", os.DevNull} {
		first.Env["XAUTHORITY"] = cookie
		rig.Match(t, r.Under(first, "xprop", "-root").Exits(1).Stderr, `unable to open display`)
	}
}

func TestOneLeasesCookieOpensNoOtherDesktop(t *testing.T) {
	r := start(newRig(t, "Xvfb", "xprop"))
	mine, _ := r.Lease(protocol.LeaseRequest{})
	theirs, _ := r.Lease(protocol.LeaseRequest{})
	r.Under(mine, "xprop", "-root").Exits(0)
	mine.Env["DISPLAY"] = theirs.Env["DISPLAY"]
	r.Under(mine, "xprop", "-root").Exits(1)
}

func TestEndClearsADirtyDesktop(t *testing.T) {
	for name, wm := range map[string]bool{"bare": false, "with a window manager": true} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "Xvfb", "openbox")
			r.Broker("--max", 1)
			grant, c := r.Lease(protocol.LeaseRequest{WM: wm})
			stranger := r.Window(grant)
			rig.Match(t, r.Exits(1, "offstage", "end", "--slot", 1).Stderr, `belongs to lease 1`)
			rig.Check(t, c.Close())
			rig.Equal(t, "the windows", r.AwaitSlot(1, "dirty").Windows, 1)
			rig.Match(t, r.Must("offstage", "ps"), `dirty`)

			waiter := queueTenant(r)
			waiter.AwaitStderr(`waiting for a slot.*1 dirty.*offstage end --slot`)
			r.Must("offstage", "end", "--slot", 1)
			awaitTenant(t, waiter).finish()
			rig.Check(t, stranger.Stdin.Close())
			stranger.Exits(0) // it was disconnected, not killed
		})
	}
}

func TestOurOwnWindowManagerNeverLooksDirtyAsItGoes(t *testing.T) {
	r := newRig(t, "Xvfb", "openbox")
	r.Broker("--max", 1)
	ctx, cancel := context.WithCancel(r.Context())
	var onlookers sync.WaitGroup
	defer onlookers.Wait()
	defer cancel()
	for range 4 {
		c := r.Client()
		onlookers.Go(func() {
			for ctx.Err() == nil {
				if s, _ := c.Status(ctx); len(s.Slots) > 0 && s.Slots[0].Windows > 0 {
					t.Errorf("with no program on it, the desktop was %+v", s.Slots[0])
					return
				}
			}
		})
	}
	for range 4 {
		r.Must("offstage", "run", "--wm", "--", "true")
	}
}

func TestADeadXServerIsReplaced(t *testing.T) {
	for name, victim := range map[string]func(server int) int{
		"the server": func(server int) int { return server },
		"its shim":   func(server int) int { return number(t, statusOf(server, "PPid")) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "Xvfb", "xprop")
			r.Broker("--max", 1)
			n := startTenant(t, r)
			pid := server(t, r, n.env["DISPLAY"])
			rig.Kill(victim(pid))
			n.AwaitStderr(`desktop offstage-1 has died`)
			rig.AwaitGone(t, pid)
			rig.Equal(t, "the leases meanwhile", len(r.Status().Leases), 1)
			n.finish()

			n = startTenant(t, r)
			r.Must("offstage", "exec", n.lease, "--", "xprop", "-root")
			pid = server(t, r, n.env["DISPLAY"])
			n.finish()
			rig.Kill(victim(pid)) // this time while it is being scrubbed, or is free
			rig.AwaitGone(t, pid)
			rig.Await(t, "the broker to notice", func() bool { return len(matching(r, `^\S*Xvfb `)) == 1 })
			r.Must("offstage", "run", "--", "xprop", "-root")
		})
	}
}

func TestADeadServersDisplayIsNotLentWhileItsLeaseGoesOn(t *testing.T) {
	r := newRig(t, "Xvfb")
	r.Broker("--spares", 0)
	first := startTenant(t, r)
	rig.Kill(server(t, r, first.env["DISPLAY"]))
	first.AwaitStderr(`desktop offstage-1 has died`)
	if display := r.Must("offstage", "run", "--", "fixture", "env", "DISPLAY"); display == first.env["DISPLAY"] {
		t.Errorf("two live commands have display %s", display)
	}
	first.finish()
}

func TestAnXServerThatCannotStart(t *testing.T) {
	for name, c := range map[string]struct{ script, want string }{
		"missing": {"", `Xvfb is not installed.*sudo .* \S*(xvfb|Xvfb)`},
		"failing": {"#!/bin/sh\necho 'no fonts were found' >&2; exit 3", `status 3.*no fonts were found`},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.Setenv("PATH", filepath.Dir(rig.Program("offstage"))+":"+r.Dir)
			if c.script != "" {
				r.Write("Xvfb", c.script)
			}
			r.Broker() // a broker that is started explicitly keeps this PATH
			rig.Match(t, r.Exits(125, "offstage", "run", "--", "fixture", "exit", 0).Stderr, c.want)
			port := r.Must("offstage", "run", "--no-desktop", "--port", "PORT", "--", "fixture", "env", "PORT")
			rig.Equal(t, "a port all the same", number(t, port), r.FirstPort)
		})
	}
}

func TestSparesFollowDemand(t *testing.T) {
	r := newRig(t, "Xvfb")
	r.Broker("--spares", 2)
	startTenant(t, r, "--no-desktop").finish()
	rig.Equal(t, "the desktops before one is asked for", len(matching(r, `__shim desktop`)), 0)

	startTenant(t, r)
	var ready []int
	rig.Await(t, "two spares", func() bool { ready = matching(r, `^\S*Xvfb `); return len(ready) == 3 })
	rig.Equal(t, "the slots in status, which leaves out spares", len(r.Status().Slots), 1)
	if pid := server(t, r, startTenant(t, r).env["DISPLAY"]); !slices.Contains(ready, pid) {
		t.Errorf("the next run got server %d, not one of %v", pid, ready)
	}
	rig.Await(t, "the spare to be replaced", func() bool { return len(matching(r, `^\S*Xvfb `)) == 4 })
}
