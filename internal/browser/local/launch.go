package local

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/offstage-dev/offstage/internal/browser"
	"github.com/offstage-dev/offstage/internal/browser/chromium"
	"github.com/offstage-dev/offstage/internal/browser/devtools/channel"
	"github.com/offstage-dev/offstage/internal/browser/devtools/hub"
	"github.com/offstage-dev/offstage/internal/browser/spec"
	"github.com/offstage-dev/offstage/internal/system/proc"
)

// This file runs in the shim, and starts the browser that a StartRequest describes.

// Started is the shim's answer to a StartRequest.
type Started struct {
	browser.Handle
	// Path is the element of StartRequest.Paths that was started.
	Path string
}

// Start starts the browser, and returns once it has a tab.
func (b *Browser) Start(request StartRequest, started *Started) error {
	err := b.start(request, started)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.failure = err
	return err
}

func (b *Browser) start(request StartRequest, started *Started) error {
	temp, err := b.accept(request)
	if err != nil {
		return fmt.Errorf("cannot start the browser: %w", err)
	}
	relayed, err := b.startRelays(request.Surface.Spec, request.Logins)
	if err != nil {
		return err
	}
	start := b.startChromium
	if relayed.Engine == spec.Firefox {
		start = b.startFirefox
	}
	if started.Path, err = start(request, relayed, temp); err != nil {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.started.Store(new(b.link))
	started.Endpoint, started.Socket = b.address, b.address
	started.Program = filepath.Base(started.Path)
	b.request.Surface.Handle = started.Handle
	go func() { b.ending.Begin(fmt.Errorf("the browser exited with status %d", b.process.Wait())) }()
	return nil
}

// accept records a request, and creates the browser's folder for temporary files. Each browser gets its own folder so
// that anything it leaves there can be removed. The path is short because the browser creates sockets in it.
func (b *Browser) accept(request StartRequest) (temp string, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.request = request
	b.temp, err = scratch(request.Scratch).createTemp()
	return b.temp, err
}

// startRelays replaces each proxy that needs credentials with a relay, which runs for as long as the shim does.
func (b *Browser) startRelays(s spec.Spec, logins spec.Logins) (spec.Spec, error) {
	for _, proxy := range s.Proxies() {
		upstream, err := logins.Reveal(*proxy)
		if err == nil && upstream != nil {
			*proxy, err = b.startRelay(upstream)
		}
		if err != nil {
			return s, err
		}
	}
	return s, nil
}

// startChromium starts the first of the request's programs that has a usable sandbox, and returns its path.
func (b *Browser) startChromium(request StartRequest, relayed spec.Spec, temp string) (path string, err error) {
	flags := append(chromium.Automated(relayed.Options, request.Args), "--user-data-dir="+request.Data, "--remote-debugging-pipe")
	if len(request.Extensions) > 0 {
		flags = append(flags, "--enable-unsafe-extension-debugging")
	}
	c := proc.Command{Desktop: request.Desktop, Env: proc.Environ(request.Env, chromium.Variables(relayed), tempVariables(temp))}
	for _, path = range request.Paths {
		c.Path, c.Args = path, slices.Concat([]string{path}, flags)
		if err = b.try(c, request, temp); !errors.Is(err, chromium.ErrNoSandbox) {
			break
		}
	}
	return path, err
}

// try starts one program.
func (b *Browser) try(c proc.Command, request StartRequest, temp string) error {
	// An earlier version's browser leaves this file behind, and it names a port that may be anybody's by now.
	_ = os.Remove(filepath.Join(request.Data, "DevToolsActivePort"))
	var pipe *hub.Hub
	process, output, err := b.launch(temp, func() (process *proc.Child, output *proc.Output, _ link, err error) {
		process, output, pipe, err = startWithPipe(b.tree, c)
		return process, output, pipe, err
	})
	if err != nil {
		return fmt.Errorf("cannot start the browser: %w", err)
	}
	ctx, cancel := context.WithCancelCause(context.Background())
	go func() { process.Wait(); cancel(nil) }()
	// If a policy forbids remote debugging, the browser keeps running but never answers, so watch its output.
	output.CopyTo(writerFunc(func(printed []byte) {
		if chromium.ForbidsDebugging(string(printed)) {
			cancel(chromium.ErrPolicy)
		}
	}))

	_, err = pipe.NewTab(ctx)
	switch {
	case errors.Is(context.Cause(ctx), chromium.ErrPolicy):
		return chromium.ErrPolicy
	case errors.Is(err, channel.ErrClosed) || ctx.Err() != nil:
		pipe.Close()
		<-ctx.Done()
		return whyNotStarted(c.Path, context.Cause(ctx), process, output)
	case err != nil:
		return err
	}
	// Chrome ignores --load-extension, and this way also reports a folder that cannot be loaded.
	for _, dir := range request.Extensions {
		if err := pipe.Call(ctx, "Extensions.loadUnpacked", channel.Params{"path": dir}, nil); err != nil {
			return fmt.Errorf("preset %s: cannot load the extension in %s: %w", request.Surface.Preset, dir, err)
		}
	}
	// A snap that cannot reach the data folder uses another without saying so, and then leaves no lock in this one.
	if _, err := os.Lstat(filepath.Join(request.Data, "SingletonLock")); err != nil && chromium.IsSnap(c.Path) {
		return errors.New("the browser did not start: " + chromium.SnapAdvice)
	}
	return nil
}

type writerFunc func([]byte)

func (f writerFunc) Write(p []byte) (int, error) {
	f(p)
	return len(p), nil
}

// launch runs start unless the shim is closing, and records the process that it returns.
func (b *Browser) launch(temp string, start func() (*proc.Child, *proc.Output, link, error)) (_ *proc.Child, output *proc.Output, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.process, output, b.link, err = start(); err != nil {
		return nil, nil, err
	}
	b.output.Store(output)
	if p, err := proc.Open(b.process.PID); err == nil {
		_ = errors.Join(scratch(b.request.Scratch).record(traces{Temp: temp, Process: p.ID()}), p.Close())
	}
	return b.process, output, nil
}

func whyNotStarted(path string, cause error, process *proc.Child, output *proc.Output) error {
	if errors.Is(cause, chromium.ErrPolicy) {
		return cause
	}
	status := process.Wait()
	switch printed := output.Text(); {
	case chromium.LacksSandbox(printed):
		return fmt.Errorf("the browser did not start: %w", chromium.ErrNoSandbox)
	case chromium.IsSnap(path), strings.Contains(printed, " snap"):
		return output.Explain("the browser did not start: " + chromium.SnapAdvice + ". It said")
	}
	return output.Explain(fmt.Sprintf("the browser (%s) exited with status %d as it started", path, status))
}
