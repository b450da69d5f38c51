//go:build linux

// Package x11 is a desktop's shim on Linux: the parent of an X server, a
// session bus and perhaps a window manager.
package x11

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/offstage-dev/offstage/internal/desktop/xvfb"
	"github.com/offstage-dev/offstage/internal/proc"
	"github.com/offstage-dev/offstage/internal/shim/control"
)

// Role is the shim's name.
const Role = "desktop"

// linger is how long an unused desktop waits for a broker to return.
const linger = 3 * time.Second

// mostSlots is the highest --max.
const mostSlots = 256

// Order says what a desktop is to be.
type Order struct {
	Name   string
	Screen string
	WM     bool
	Xvfb   string // "" for the one on PATH
	// Slot, if it is a slot's, confines it to display numbers that no other desktop
	// has. Or the number of a server that died could go to one while its lease goes on.
	Slot int
}

// Prepared answers an Order.
type Prepared struct {
	Env   map[string]string
	Dirty bool
}

// Desktop is the service that the shim offers its broker.
type Desktop struct {
	dir     string
	tree    *proc.Tree
	control *control.Server
	ending  control.Ending
	order   atomic.Pointer[Order]
	retired atomic.Bool

	mu       sync.Mutex // held throughout a Prepare
	server   *xvfb.Server
	sessions int
}

// Main is the shim. Its one argument is its folder.
func Main(args []string) int {
	tree, err := proc.NewTree()
	if err != nil || len(args) != 1 {
		return 1
	}
	d := &Desktop{dir: args[0], tree: tree, ending: control.NewEnding()}
	d.order.Store(&Order{})
	d.mu.Lock()
	d.control, err = control.Serve(d.dir, "Desktop1", d)
	d.mu.Unlock()
	if err != nil {
		return 1
	}
	cause := d.ending.Await(d.control.Abandoned(d.settle))
	// The first makes a Prepare in flight give up, and the second ends what that had started.
	tree.End(proc.Grace, nil)
	d.mu.Lock()
	tree.End(proc.Grace, nil)
	d.server.ClearAway()
	d.control.Exit(cause)
	return 0
}

func (d *Desktop) settle(ctx context.Context) {
	if !d.retired.Load() {
		control.Pause(ctx, linger)
	}
	_ = d.look(ctx, (*view).awaitEmpty)
}

// look connects to the X server, if there is one, for the length of a call.
func (d *Desktop) look(ctx context.Context, at func(*view) error) error {
	d.mu.Lock()
	v, err := connect(ctx, d.server)
	d.mu.Unlock()
	if v == nil {
		return err
	}
	defer v.close()
	return at(v)
}

// Describe gives the latest order.
func (d *Desktop) Describe(_ control.None, order *Order) error {
	d.retired.Store(false) // a new broker has taken it on
	*order = *d.order.Load()
	return nil
}

// Prepare starts the desktop, or scrubs it unless windows remain.
func (d *Desktop) Prepare(order Order, result *Prepared) error {
	var windows int
	if err := d.Windows(control.None{}, &windows); err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.control.Keep(control.Tenants{})
	if result.Dirty = windows > 0; result.Dirty {
		return nil
	}
	if d.server != nil {
		d.tree.End(0, func(pid int) bool { return pid == d.server.PID() }) // the last tenant's bus, and all that it started
		if d.order.Load().Screen != order.Screen {
			d.server.Stop()
			d.server = nil
		}
	}
	d.order.Store(&order)
	var err error
	reset := d.server != nil
	if reset {
		err = d.server.Reset()
	} else if d.server, err = d.startServer(order); err == nil {
		go d.watch(d.server)
	}
	if err == nil {
		result.Env, err = d.startSession() // which need not wait for the server
	}
	if err == nil && reset {
		err = d.server.AwaitReady()
	}
	if err == nil && order.WM {
		err = d.startWM(result.Env)
	}
	return err
}

func (d *Desktop) startServer(order Order) (*xvfb.Server, error) {
	auth := filepath.Join(d.dir, "server.auth")
	if err := os.Setenv("XAUTHORITY", auth); err != nil { // for our own connections
		return nil, err
	}
	o := xvfb.Options{Program: order.Xvfb, Auth: auth, First: xvfb.FirstOfBrowsers, Args: []string{"-screen", "0", order.Screen}}
	if order.Slot != 0 {
		o.First, o.Step = xvfb.FirstOfSlots+order.Slot-1, mostSlots
	}
	return xvfb.Start(d.tree, o)
}

func (d *Desktop) watch(s *xvfb.Server) {
	if err := s.Wait(); err != nil {
		d.ending.Begin(err)
	}
}

// Windows counts the tenants' top-level windows.
func (d *Desktop) Windows(_ control.None, count *int) error {
	// Held throughout, or a scrub could end the window manager half-way, and its windows would pass for a stranger's.
	d.mu.Lock()
	defer d.mu.Unlock()
	v, err := connect(context.Background(), d.server)
	if v == nil {
		return err
	}
	defer v.close()
	windows, err := v.windows()
	*count = len(windows)
	return err
}

// AwaitEmpty returns once there are none.
func (d *Desktop) AwaitEmpty(control.None, *control.None) error {
	return d.look(context.Background(), (*view).awaitEmpty)
}

// Clear disconnects their programs.
func (d *Desktop) Clear(control.None, *control.None) error {
	return d.look(context.Background(), (*view).clear)
}

// Retire counts the windows, and has the desktop end without lingering once they and the broker have gone.
func (d *Desktop) Retire(_ control.None, windows *int) error {
	err := d.Windows(control.None{}, windows)
	d.retired.Store(true)
	d.control.Keep(control.Tenants{})
	return err
}

// End ends the desktop, whatever is on it.
func (d *Desktop) End(control.None, *control.None) error {
	d.ending.Begin(errors.New("it was ended"))
	return nil
}
