//go:build linux

// Package sway is the shim of a Wayland desktop: the parent of a headless sway, its Xwayland and a session bus.
//
// Sway cannot be reset, so each lease gets a new one in a new folder. Nothing of the last lease is then left.
package sway

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/offstage-dev/offstage/internal/desktop/picture"
	"github.com/offstage-dev/offstage/internal/desktop/session"
	"github.com/offstage-dev/offstage/internal/desktop/wayland"
	"github.com/offstage-dev/offstage/internal/shim/control"
	"github.com/offstage-dev/offstage/internal/system/proc"
)

// Role is the name of the shim's role.
const Role = "wayland"

const (
	// linger is how long an unused desktop waits for a broker to return.
	linger = 3 * time.Second
	// pictureTimeout limits the wait for a frame.
	pictureTimeout = 15 * time.Second
)

var errNoCompositor = errors.New("the desktop has no compositor")

// Request describes the desktop that the broker wants the shim to prepare.
type Request struct {
	Name, Kind string
	Screen     string  // WxHxDepth, in pixels
	Scale      float64 // 0 for 1
}

// Prepared is the result of Prepare.
type Prepared struct {
	Env   map[string]string
	Dirty bool
}

// Desktop is the RPC service that the shim provides to its broker.
type Desktop struct {
	control *control.Server
	ending  control.Ending
	request atomic.Pointer[Request]
	retired atomic.Bool

	mu         sync.Mutex // held throughout a Prepare
	parts      session.Parts
	compositor *compositor // nil if there is none
}

// Main is the shim's main function. Its only argument is the shim's folder.
func Main(args []string) int {
	debug.SetGCPercent(20) // the shim keeps very little
	tree, err := proc.NewTree()
	if err != nil || len(args) != 1 {
		return 1
	}
	d := &Desktop{parts: session.Parts{Tree: tree}, ending: control.NewEnding()}
	d.request.Store(&Request{})
	d.mu.Lock()
	d.control, err = control.Serve(args[0], "Desktop1", d)
	d.mu.Unlock()
	if err != nil {
		return 1
	}
	cause := d.ending.Await(d.control.Abandoned(d.settle))
	tree.End(proc.Grace, nil) // this makes a Prepare in flight give up
	d.mu.Lock()
	d.stop()
	d.control.Exit(cause)
	return 0
}

func (d *Desktop) settle(ctx context.Context) {
	if !d.retired.Load() {
		control.Pause(ctx, linger)
	}
	_ = d.current().awaitEmpty(ctx)
}

func (d *Desktop) current() *compositor {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.compositor
}

// stop ends the compositor and everything that the desktop has started. The caller must hold d.mu.
func (d *Desktop) stop() {
	d.compositor.stop(&d.parts)
	d.compositor = nil
}

// Describe returns the Request that was most recently prepared.
func (d *Desktop) Describe(_ control.None, request *Request) error {
	d.retired.Store(false) // a new broker has adopted the desktop
	*request = *d.request.Load()
	return nil
}

// Prepare starts a new compositor and session, unless windows remain on the last.
func (d *Desktop) Prepare(request Request, result *Prepared) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.control.Keep(control.Tenants{})
	windows, err := d.compositor.windows(context.Background())
	if result.Dirty = len(windows) > 0; result.Dirty || err != nil {
		return err
	}
	d.stop()
	d.request.Store(&request)
	c := new(compositor)
	if err := c.start(&d.parts, request); err != nil {
		c.stop(&d.parts)
		return err
	}
	d.compositor, result.Env = c, c.env
	go func() {
		if err := c.wait(); d.current() == c {
			d.ending.Begin(err)
		}
	}()
	return nil
}

// Check returns an error if a prepared desktop must not be lent. The broker calls it just before lending the
// desktop, so it has to be quick.
func (d *Desktop) Check(control.None, *control.None) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.compositor == nil {
		return errNoCompositor
	}
	if i := slices.IndexFunc(d.compositor.files, missing); i >= 0 {
		return fmt.Errorf("%s has been deleted", d.compositor.files[i])
	}
	if err := d.parts.Frozen(); err != nil {
		return err
	}
	return d.compositor.seat.Ping()
}

func missing(path string) bool {
	_, err := os.Lstat(path)
	return err != nil
}

// Env returns the variables with which a program connects to the desktop.
func (d *Desktop) Env(_ control.None, env *map[string]string) error {
	c := d.current()
	if c == nil {
		return errNoCompositor
	}
	*env = c.env
	return nil
}

// Picture returns a screenshot as a PNG. Unless width is 0, the image is scaled down towards that width.
func (d *Desktop) Picture(width int, file *[]byte) error {
	defer debug.FreeOSMemory() // the image takes more memory than everything else in the shim
	c := d.current()
	if c == nil {
		return errNoCompositor
	}
	ctx, cancel := context.WithTimeout(context.Background(), pictureTimeout)
	defer cancel()
	screen, err := wayland.Picture(ctx, c.display)
	if err == nil {
		*file, err = picture.PNG(screen, width)
	}
	return err
}

// Log returns what the lease's sway and Xwayland have printed.
func (d *Desktop) Log(query proc.OutputQuery, excerpt *proc.Excerpt) error {
	c := d.current()
	if c == nil {
		return errNoCompositor
	}
	*excerpt = c.output.Excerpt(query)
	return nil
}

// Windows counts the windows that do not belong to the desktop itself.
func (d *Desktop) Windows(_ control.None, count *int) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	windows, err := d.compositor.windows(context.Background())
	*count = len(windows)
	return err
}

// AwaitEmpty blocks until Windows would count no windows.
func (d *Desktop) AwaitEmpty(control.None, *control.None) error {
	c := d.current()
	if err := c.awaitEmpty(context.Background()); d.current() == c {
		return err
	}
	return nil // Clear has ended that compositor
}

// Programs returns the names of the programs that have windows on the desktop.
func (d *Desktop) Programs(_ control.None, names *[]string) error {
	windows, err := d.current().windows(context.Background())
	var pids []int
	for _, w := range windows {
		pids = append(pids, w.PID)
	}
	*names = session.ProgramNames(pids)
	return err
}

// Clear disconnects the programs that have windows on the desktop. Sway has no way to cut off one client, so Clear
// ends sway.
func (d *Desktop) Clear(control.None, *control.None) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.stop()
	return nil
}

// Retire returns the number of windows. It also makes the desktop exit without the usual linger delay, once the
// windows have closed and the broker has disconnected.
func (d *Desktop) Retire(_ control.None, windows *int) error {
	err := d.Windows(control.None{}, windows)
	d.retired.Store(true)
	d.control.Keep(control.Tenants{})
	return err
}

// End ends the desktop, even if it has windows.
func (d *Desktop) End(control.None, *control.None) error {
	d.ending.Begin(errors.New("it was ended"))
	return nil
}
