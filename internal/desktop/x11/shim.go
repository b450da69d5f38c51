//go:build linux

// Package x11 is a desktop's shim on Linux: the parent of an X server, a
// session bus and perhaps a window manager.
package x11

import (
	"context"
	"errors"
	"os"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/offstage-dev/offstage/internal/desktop/session"
	"github.com/offstage-dev/offstage/internal/desktop/xvfb"
	"github.com/offstage-dev/offstage/internal/shim/control"
	"github.com/offstage-dev/offstage/internal/system/proc"
)

// Role is the name of the desktop shim's role.
const Role = "desktop"

// linger is how long an unused desktop waits for a broker to return.
const linger = 3 * time.Second

// Request describes the desktop that the broker wants the shim to prepare.
type Request struct {
	Name   string
	Screen string
	WM     bool
	DPI    int
	Xvfb   string // "" for the one on PATH
	// Slot is the number of the desktop's slot, or 0 if it has none.
	Slot int
	// Early asks for Prepare to return as soon as clients can connect to a new server and wait for it.
	Early bool
}

// Prepared is the result of Prepare.
type Prepared struct {
	Env   map[string]string
	Dirty bool
	// DPI repeats the request's, which a shim of an earlier version would ignore.
	DPI int
	// Starting means that the server is not ready yet. AwaitReady gives the outcome.
	Starting bool
}

// Desktop is the RPC service that the shim provides to its broker.
type Desktop struct {
	dir     string
	tree    *proc.Tree
	control *control.Server
	ending  control.Ending
	request atomic.Pointer[Request]
	retired atomic.Bool

	mu     sync.Mutex // held throughout a Prepare
	server *xvfb.Server
	folder *xvfb.Folder // the current lease's cookie and runtime folder
	cookie *os.File     // the shim's own copy of the cookie
	// env, files and parts describe the prepared desktop. Env is nil if there is none.
	env   map[string]string
	files []string
	parts session.Parts
	// cannotReset is set once the server has exited when asked to reset, as XLibre's does.
	cannotReset bool
	// failure is why a server that was started early did not become ready.
	failure error
}

// Main is the desktop shim's main function. Its only argument is the shim's folder.
func Main(args []string) int {
	debug.SetGCPercent(20) // the shim keeps very little, and by default its heap would grow to 4 MB before each collection
	tree, err := proc.NewTree()
	if err != nil || len(args) != 1 {
		return 1
	}
	d := &Desktop{dir: args[0], tree: tree, parts: session.Parts{Tree: tree}, ending: control.NewEnding()}
	d.request.Store(&Request{})
	d.restoreDeletedFiles()
	d.mu.Lock()
	d.control, err = control.Serve(d.dir, "Desktop1", d)
	d.mu.Unlock()
	if err != nil {
		return 1
	}
	cause := d.ending.Await(d.control.Abandoned(d.settle))
	// The first End makes a Prepare in flight give up. The second ends the processes that the Prepare had started.
	tree.End(proc.Grace, nil)
	d.mu.Lock()
	tree.End(proc.Grace, nil)
	d.server.ReleaseDisplay()
	d.folder.Remove()
	d.control.Exit(cause)
	return 0
}

func (d *Desktop) settle(ctx context.Context) {
	if !d.retired.Load() {
		control.Pause(ctx, linger)
	}
	_ = d.withView(ctx, (*view).awaitEmpty)
}

// withView connects to the X server, calls f and disconnects. It does nothing if there is no server.
func (d *Desktop) withView(ctx context.Context, f func(*view) error) error {
	d.mu.Lock()
	v, err := connect(ctx, d.server)
	d.mu.Unlock()
	if v == nil {
		return err
	}
	defer v.close()
	return f(v)
}

// Describe returns the Request that was most recently prepared.
func (d *Desktop) Describe(_ control.None, request *Request) error {
	d.retired.Store(false) // a new broker has adopted the desktop
	*request = *d.request.Load()
	return nil
}

// Prepare starts the desktop, or scrubs it unless windows remain.
func (d *Desktop) Prepare(request Request, result *Prepared) error {
	var windows int
	if err := d.Windows(control.None{}, &windows); err != nil {
		return err
	}
	d.mu.Lock()
	d.control.Keep(control.Tenants{})
	if result.Dirty = windows > 0; result.Dirty {
		d.mu.Unlock()
		return nil
	}
	env, err := d.renew(request)
	result.DPI = request.DPI
	if result.Env, result.Starting = env, err == nil && d.server.Starting(); result.Starting {
		go func() { // this keeps the lock, so that every other method waits for the server
			defer d.mu.Unlock()
			if d.failure = d.server.AwaitReady(); d.failure == nil {
				d.failure = d.recordHealthy(env)
			}
		}()
		return nil
	}
	defer d.mu.Unlock()
	if err == nil && request.WM {
		err = d.startWM(env)
	}
	if err != nil {
		return err
	}
	return d.recordHealthy(env)
}

// AwaitReady blocks until a server that was Starting is ready, or has failed.
func (d *Desktop) AwaitReady(control.None, *control.None) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.failure
}

// renew gives the desktop a clean server and a new session.
func (d *Desktop) renew(request Request) (env map[string]string, err error) {
	if d.server != nil {
		d.endSession()
	}
	reset := d.server != nil && !d.cannotReset && d.request.Load().Screen == request.Screen && d.request.Load().DPI == request.DPI
	d.request.Store(&request)
	if reset {
		env, err = d.reset()
	}
	if !reset || d.cannotReset {
		env, err = d.restart(request)
	}
	return env, err
}

// endSession kills the previous lease's bus and window manager, and everything that they started.
func (d *Desktop) endSession() {
	d.parts.Kill(func(pid int) bool { return pid == d.server.PID() })
	d.env = nil
}

// reset resets the server, and starts a new session while the server is busy with that.
func (d *Desktop) reset() (map[string]string, error) {
	if err := d.server.Reset(); err != nil {
		return nil, err
	}
	env, err := d.startSession()
	if err == nil {
		err = d.server.AwaitReady()
		d.cannotReset = err != nil
	}
	return env, err
}

// restart starts a new server and session, in place of any that the desktop has.
func (d *Desktop) restart(request Request) (_ map[string]string, err error) {
	if d.server != nil {
		d.server.Stop()
	}
	if d.server, err = xvfb.StartPooled(d.tree, request.Xvfb, d.dir, request.Screen, request.DPI, request.Slot, request.Early); err != nil {
		return nil, err
	}
	go d.watch(d.server)
	return d.startSession()
}

// watch ends the desktop if its server exits, unless Prepare has replaced that server.
func (d *Desktop) watch(s *xvfb.Server) {
	err := s.Wait()
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.server == s && d.failure == nil { // the broker asks for a failure, and then ends the desktop
		d.ending.Begin(err)
	}
}

// Windows counts the top-level windows that do not belong to the desktop itself.
func (d *Desktop) Windows(_ control.None, count *int) error {
	// Hold the lock throughout. Otherwise a scrub could end the window manager during the count, and its windows
	// would be counted as another program's.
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

// AwaitEmpty blocks until Windows would count no windows.
func (d *Desktop) AwaitEmpty(control.None, *control.None) error {
	return d.withView(context.Background(), (*view).awaitEmpty)
}

// Programs returns the names of the programs that have windows on the desktop.
func (d *Desktop) Programs(_ control.None, names *[]string) error {
	*names = []string{} // the JSON-RPC client treats a null result as an error
	return d.withView(context.Background(), func(v *view) error {
		programs, err := v.programs()
		*names = append(*names, programs...)
		return err
	})
}

// Clear disconnects the programs that have windows on the desktop.
func (d *Desktop) Clear(control.None, *control.None) error {
	return d.withView(context.Background(), (*view).clear)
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
