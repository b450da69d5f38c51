package local

import (
	"context"
	"slices"
	"time"

	"github.com/offstage-dev/offstage/internal/desktop"
	"github.com/offstage-dev/offstage/internal/shim"
	"github.com/offstage-dev/offstage/internal/shim/control"
	"github.com/offstage-dev/offstage/internal/system/proc"
)

// adoptAll takes over the browsers and desktops that an earlier broker left. It does not wait for a frozen shim.
func (a *Allocator) adoptAll() error {
	shims, err := control.Adopt(a.shims())
	if err != nil {
		return err
	}
	answers, silent := control.Describe[Description](shims, "Browser1.Describe")
	pool := desktop.Options{Registry: shim.RegistryOf(a.opts.Paths, shim.BrowserDesktops), XvfbPath: a.opts.XvfbPath, Logf: a.host.Logf}
	for _, answer := range answers {
		if answer.Desktop != "" {
			pool.Names = append(pool.Names, answer.Desktop)
		}
	}
	if a.desktops, a.adopted, err = desktop.Open(pool); err != nil {
		return err
	}
	a.silent = 1 // count this loop as a silent shim, so that a late answer cannot settle the desktops before it ends
	for _, s := range shims {
		switch answer := answers[s]; {
		case slices.Contains(silent, s):
			a.adoptSilent(s)
		case answer.Surface.ID == "":
			s.Close() // it was never given a browser, and ends by itself
		default:
			a.desktops.Keep(answer.Desktop, []proc.ID{s.ID}, time.Time{})
			a.adopt(&instance{Surface: answer.Surface, desktop: answer.Desktop, shim: s})
		}
	}
	a.settleDesktops()
	return nil
}

func (a *Allocator) adopt(in *instance) {
	a.change(func() { a.running[in.ID] = in })
	go a.watch(in.ID, in.shim)
}

// adoptSilent takes over a shim that did not answer, and so has not said which browser it runs. It identifies the
// browser by looking for a stored one whose process descends from the shim.
func (a *Allocator) adoptSilent(s *control.Shim) {
	for _, known := range a.host.Known {
		if !slices.Contains(proc.Ancestors(a.scratchOf(known.ID).traces().Process.PID), s.ID.PID) {
			continue
		}
		a.host.Logf("the shim of browser %s, pid %d, does not answer; the browser is kept", known.ID, s.ID.PID)
		in := &instance{Surface: known, shim: s, described: make(chan struct{})}
		a.change(func() { a.silent++ })
		a.adopt(in)
		go a.awaitDescription(in)
		return
	}
	a.host.Logf("ending the browser shim with pid %d, which does not answer and has no known browser", s.ID.PID)
	go func() { _ = s.End(context.Background(), "Browser1.Stop", stopTimeout) }()
}

// awaitDescription learns a silent shim's desktop when the shim answers.
func (a *Allocator) awaitDescription(in *instance) {
	defer close(in.described)
	if answer, err := control.Call[Description](context.Background(), in.shim, "Browser1.Describe", control.None{}); err == nil {
		a.host.Logf("the shim of browser %s has answered, and is adopted", in.ID)
		a.change(func() { in.desktop = answer.Desktop })
		a.desktops.Keep(answer.Desktop, []proc.ID{in.shim.ID}, time.Time{})
	}
	a.settleDesktops()
}

// settleDesktops decrements the count of silent shims. When the count reaches zero, it removes the adopted desktops
// that no browser uses.
func (a *Allocator) settleDesktops() {
	var settled bool
	var unused []desktop.Found
	a.change(func() {
		a.silent--
		if settled = a.silent == 0 && !a.closed; settled {
			unused = slices.DeleteFunc(a.adopted, func(f desktop.Found) bool { return a.hasDesktop(f.Name) })
		}
	})
	if !settled {
		return
	}
	a.desktops.Settle()
	for _, f := range unused {
		_ = a.desktops.Remove(context.Background(), f.Name)
	}
}
