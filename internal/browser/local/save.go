package local

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/offstage-dev/offstage/internal/browser"
	"github.com/offstage-dev/offstage/internal/browser/devtools/channel"
	"github.com/offstage-dev/offstage/internal/browser/profile"
	"github.com/offstage-dev/offstage/internal/shim/control"
)

// unsaved is what has to be read from a running Chromium, because its files cannot be relied on for it. Windows locks the
// cookie file, some browsers leave session cookies out of it, and localStorage is written late.
type unsaved struct {
	cookies []channel.Params
	storage map[string]string
}

// SaveProfile implements [browser.Saver].
func (a *Allocator) SaveProfile(ctx context.Context, from browser.Surface, name string) error {
	draft, err := a.profiles.NewDraft()
	if err != nil {
		return err
	}
	defer a.discard(draft)
	held, err := a.snapshot(ctx, from, draft.Data())
	if err == nil {
		err = a.engine(from.Engine).finishDraft(ctx, draft, name, from, held)
	}
	if err != nil {
		return err
	}
	unlock, err := a.lockProfile(ctx, name)
	if err != nil {
		return err
	}
	defer unlock()
	if err := ctx.Err(); err != nil { // the caller may no longer hold the profile
		return err
	}
	return a.profiles.Publish(draft, name)
}

// snapshot copies a browser's files. If the browser is running, snapshot also returns what the files may lack.
func (a *Allocator) snapshot(ctx context.Context, from browser.Surface, to string) (held unsaved, err error) {
	unlock, err := a.lockProfile(ctx, from.Profile) // this also delays the parking of its browser
	if err != nil {
		return held, err
	}
	defer unlock()
	data, endpoint := a.profiles.Dir(from.Profile), a.endpointOf(from.Profile)
	switch {
	case from.Profile == "":
		data, endpoint = a.scratchOf(from.ID).data(), from.Endpoint
	case !a.profiles.Has(from.Profile):
		return held, browser.ErrNoData
	case endpoint == "":
		return held, profile.Snapshot(ctx, data, to, false)
	}
	return a.engine(from.Engine).snapshot(ctx, endpoint, data, to)
}

// runOn runs a headless Chromium on a draft for as long as write takes, because only a browser can write its files of cookies and
// localStorage. That browser has no id, so the broker never hears of it, and it closes by itself if the broker dies.
func (a chromiumEngine) runOn(ctx context.Context, draft profile.Draft, name string, args []string, write func(browser.Handle) error) (err error) {
	request := StartRequest{
		Surface: browser.Surface{Profile: name}, Data: draft.Data(), Scratch: string(scratchIn(draft)), Env: map[string]string{"DBUS_SESSION_BUS_ADDRESS": "disabled:"},
		Args: args,
	}
	request.Surface.Headless = true
	if request.Paths, err = a.programs(ctx, ""); err != nil {
		return err
	}
	if err := os.Mkdir(request.Scratch, 0o700); err != nil {
		return err
	}
	shim, err := control.LaunchSmall(ctx, role, a.shims())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, shim.End(context.WithoutCancel(ctx), "Browser1.Stop", stopTimeout)) }()
	started, err := control.Ask[Started](ctx, shim, "Browser1.Start", request)
	if err != nil {
		return fmt.Errorf("the browser that writes the profile did not start: %w", err)
	}
	return write(started.Handle)
}

func scratchIn(draft profile.Draft) scratch { return scratch(filepath.Join(string(draft), "scratch")) }

// discard erases a draft, once the browser that was writing to it has gone.
func (a *Allocator) discard(draft profile.Draft) {
	ctx, cancel := context.WithTimeout(context.Background(), stopTimeout)
	defer cancel()
	if err := errors.Join(scratchIn(draft).clear(ctx), draft.Discard()); err != nil {
		a.host.Logf("cannot erase %s; the next broker will try again: %v", draft, err)
	}
}

// undoSaves deals with the saves that an earlier broker did not finish. The profiles are whole again when it returns.
func (a *Allocator) undoSaves() {
	for _, draft := range a.profiles.Drafts() {
		if err := draft.Restore(); err != nil {
			a.host.Logf("cannot put back the profile that was being replaced, which is kept in %s: %v", draft, err)
		} else {
			go a.discard(draft)
		}
	}
}
