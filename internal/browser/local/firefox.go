package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/offstage-dev/offstage/internal/browser"
	"github.com/offstage-dev/offstage/internal/browser/firefox"
	"github.com/offstage-dev/offstage/internal/browser/profile"
	"github.com/offstage-dev/offstage/internal/browser/spec"
	"github.com/offstage-dev/offstage/internal/shim"
	"github.com/offstage-dev/offstage/internal/system/proc"
)

type firefoxEngine struct{ *Allocator }

func (a firefoxEngine) programs(ctx context.Context, given string) ([]string, error) {
	given = cmp.Or(given, a.opts.FirefoxPath)
	path, err := firefox.Find(given)
	if err == nil && given != "" {
		_, err = firefox.Version(ctx, path)
	}
	return []string{path}, err
}

// prepare leaves the preferences to the shim, which alone knows the address of a proxy's relay.
func (firefoxEngine) prepare(request *StartRequest) error {
	return profile.Create(request.Data, spec.Firefox)
}

func (firefoxEngine) completeCopy(ctx context.Context, endpoint, to string) (unsaved, error) {
	return unsaved{}, firefox.ExportState(ctx, endpoint, to)
}

func (e firefoxEngine) snapshot(ctx context.Context, endpoint, data, to string) (unsaved, error) {
	if err := profile.Snapshot(ctx, data, to, true); err != nil {
		return unsaved{}, err
	}
	// A throwaway's files are erased only after it has been killed, so its answer also shows that the copy is whole.
	ctx, cancel := context.WithTimeout(ctx, 2*cookieTimeout)
	defer cancel()
	return e.completeCopy(ctx, endpoint, to)
}

// finishDraft has nothing to do, because the agent takes in the exported state whenever a Firefox starts, even for a login.
func (firefoxEngine) finishDraft(context.Context, profile.Draft, string, browser.Surface, unsaved) error {
	return nil
}

func (a firefoxEngine) login(ctx context.Context, name string) ([]string, error) {
	paths, err := a.programs(ctx, "")
	if err != nil {
		return nil, err
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	dir, err := a.profiles.OpenAs(name, spec.Firefox)
	return append([]string{self}, shim.Command(loginRole, paths[0], dir).Args[1:]...), err
}

// startFirefox runs in the shim. It starts the request's program, and returns its path.
func (b *Browser) startFirefox(request StartRequest, relayed spec.Spec, temp string) (path string, err error) {
	s, downloads := request.Surface, ""
	if path = request.Paths[0]; s.Profile == "" {
		downloads = scratch(request.Scratch).downloads()
	}
	if err := firefox.Prepare(request.Data, relayed, downloads); err != nil {
		return path, fmt.Errorf("cannot write Firefox's preferences: %w", err)
	}
	firefox.ShareSettings(temp)
	agent := firefox.NewLink(temp)
	process, output, err := b.launch(temp, func() (*proc.Child, *proc.Output, link, error) {
		process, output, err := b.tree.StartLogged(proc.Command{
			Path: path, Args: slices.Concat([]string{path}, firefox.Flags(s.Options, request.Data, temp), request.Args),
			Env: proc.Filter(proc.Environ(request.Env, firefox.Variables(s.Spec, temp), tempVariables(temp)), firefox.MayInherit),
		})
		return process, output, agent, err
	})
	if err != nil {
		return path, fmt.Errorf("cannot start Firefox: %w", err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	go func() { process.Wait(); cancel() }()
	use := firefox.Use{Extensions: request.Extensions}
	if s.Profile+s.CopyOf != "" {
		use.Profile = request.Data
	}
	switch err = agent.Connect(ctx, use); {
	case err == nil:
		return path, nil
	case errors.Is(err, firefox.ErrClosed) || ctx.Err() != nil:
		return path, output.Explain(fmt.Sprintf("Firefox (%s) exited with status %d as it started", path, process.Wait()))
	case s.Preset != "":
		return path, fmt.Errorf("preset %s: Firefox (%s) cannot be lent: %w", s.Preset, path, err)
	}
	return path, fmt.Errorf("this Firefox (%s) cannot be lent: %w", path, err)
}
