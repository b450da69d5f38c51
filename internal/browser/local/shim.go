package local

import (
	"context"
	"errors"
	"io"
	"net/url"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/offstage-dev/offstage/internal/browser"
	"github.com/offstage-dev/offstage/internal/browser/firefox"
	"github.com/offstage-dev/offstage/internal/browser/spec"
	"github.com/offstage-dev/offstage/internal/shim"
	"github.com/offstage-dev/offstage/internal/shim/control"
	"github.com/offstage-dev/offstage/internal/system/proc"
)

const (
	role, loginRole = "browser", "firefox-login"
	// closeTimeout is how long a browser has to save its profile and exit. One that has not finished starting
	// gets unstartedCloseTimeout.
	closeTimeout, unstartedCloseTimeout = 15 * time.Second, 2 * time.Second
)

// RelayStarter starts a relay to a proxy that needs credentials, and returns the relay's URL.
type RelayStarter func(upstream *url.URL) (string, error)

// Roles returns the shims that the allocator needs. The command line's binary has no relay and passes nil, so the
// allocator does not use that binary for a browser that needs one.
func Roles(startRelay RelayStarter) shim.Roles {
	return shim.Roles{role: func(args []string) int { return shimMain(args, startRelay) }, loginRole: firefox.LoginMain}
}

// StartRequest says which browser a shim is to start.
type StartRequest struct {
	Surface browser.Surface
	// Paths are the programs to try. Each is used only if those before it have no usable sandbox.
	Paths []string
	// Args are the flags from the broker's settings, and Extensions the folders of unpacked extensions.
	Args, Extensions []string
	Logins           spec.Logins
	Env              map[string]string
	Desktop          string
	Data             string
	Scratch          string
	// Memory is the folder that Data links to, if Data is a link.
	Memory string
	// Linger is how long the browser keeps running when it has neither a broker nor a holder.
	Linger time.Duration
}

// Description is what a shim tells the broker that adopts it.
type Description struct {
	Surface browser.Surface
	Desktop string
}

// link is a shim's connection to its browser: Chromium's CDP pipe, or the socket of the agent in Firefox. The browser closes
// gracefully when it loses the link, even if the shim is killed.
type link interface {
	// Serve serves one stream, and closes it.
	Serve(io.ReadWriteCloser)
	// Quit asks the browser to save its profile and exit.
	Quit(context.Context) error
}

// Browser is the RPC service that the shim offers to its broker. The shim holds the only link to the browser.
type Browser struct {
	tree       *proc.Tree
	ending     control.Ending
	startRelay RelayStarter
	// started is set once the browser has started. It needs no lock, because mu is never released once the shim is closing.
	started atomic.Pointer[link]
	output  atomic.Pointer[proc.Output]

	mu      sync.Mutex
	address string // where a broker opens a stream to this shim
	request StartRequest
	temp    string
	process *proc.Child
	link    link
	failure error // what Start returned
}

func shimMain(args []string, startRelay RelayStarter) int {
	tree, err := proc.NewTree()
	if err != nil || len(args) != 1 {
		return 1
	}
	b := &Browser{tree: tree, ending: control.NewEnding(), startRelay: startRelay}
	b.mu.Lock() // a call may arrive as soon as the server runs
	server, err := control.Serve(args[0], "Browser1", b)
	if err != nil {
		return 1
	}
	b.address = server.StreamAddress()
	b.mu.Unlock()
	cause := b.ending.Await(server.Abandoned(b.linger))
	b.mu.Lock() // never unlocked, so that no browser can start from now on
	b.close()
	server.Exit(cause)
	return 0
}

func (b *Browser) linger(ctx context.Context) {
	b.mu.Lock()
	linger := b.request.Linger
	b.mu.Unlock()
	control.Pause(ctx, max(linger, throwawayLinger))
}

// close ends the browser's processes and removes its files. A throwaway is killed at once, because all that it would
// save is about to be deleted.
func (b *Browser) close() {
	if b.request.Surface.Profile == "" {
		b.tree.Kill(nil)
	} else {
		b.quit()
		b.tree.End(proc.Grace, nil)
	}
	// The scratch folder records these two as well, but it may have been deleted.
	_ = errors.Join(os.RemoveAll(b.temp), os.RemoveAll(b.request.Memory))
	if b.request.Scratch != "" {
		_ = scratch(b.request.Scratch).clear(context.Background())
	}
}

// quit asks the browser to save its profile and exit, and waits for it.
func (b *Browser) quit() {
	if b.process == nil {
		return
	}
	timeout := closeTimeout
	if b.request.Surface.Endpoint == "" {
		timeout = unstartedCloseTimeout
	}
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	resume(b.tree)
	go func() { _ = b.link.Quit(ctx) }()
	select {
	case <-b.process.Done():
	case <-ctx.Done():
	}
}

// Stop tells the shim to close its browser and exit.
func (b *Browser) Stop(control.None, *control.None) error {
	b.ending.Begin(errors.New("it was stopped"))
	return nil
}

// ServeStream implements [control.Streamer]. Each stream is one client of the browser.
func (b *Browser) ServeStream(conn io.ReadWriteCloser) {
	if started := b.started.Load(); started != nil {
		(*started).Serve(conn)
	} else {
		_ = conn.Close()
	}
}

// Describe returns the browser that this shim runs, and its desktop.
func (b *Browser) Describe(_ control.None, d *Description) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	*d = Description{Surface: b.request.Surface, Desktop: b.request.Desktop}
	return nil
}
