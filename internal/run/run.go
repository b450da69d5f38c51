// Package run runs a command under a lease, as if it ran directly.
//
// The command's parent is a shim, which is what holds the lease. So whether the
// command ends, run is killed or the broker takes the lease back, the whole tree
// has gone before its slot, ports and browser go to anybody else.
package run

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"time"

	"github.com/offstage-dev/offstage/client"
	"github.com/offstage-dev/offstage/internal/home"
	"github.com/offstage-dev/offstage/internal/text"
	"github.com/offstage-dev/offstage/protocol"
)

// The exit statuses that are run's own.
const (
	StatusTimeout   = 124
	StatusFailed    = 125
	StatusCannotRun = 126
	StatusNotFound  = 127
)

// Options say what to run, and under what.
type Options struct {
	// Pipe, or URL and Token, name the broker.
	Pipe, URL, Token string

	Command []string
	// Lease names a live lease to run under. Otherwise Request takes one.
	Lease   int64
	Request protocol.LeaseRequest
	// PortNames are the variables that get the lease's ports, in order.
	PortNames []string
	// HostBus leaves the command on the caller's session bus.
	HostBus bool
	// Server, on Linux, gives an attached command an X server of its own.
	Server  *Server
	Timeout time.Duration
	// Chromium says that the command is one, which on Unix is then closed as its user would close it.
	Chromium bool
	// Detach prints the lease's id and returns, leaving the tree to run on.
	Detach bool
	// Screenshot is a file for the screen as it is when Timeout runs out, and Record one for a video of the desktop.
	Screenshot, Record string
}

// Run returns the status to exit with, and anything that is to be said about it.
func Run(ctx context.Context, o Options) (int, error) {
	path, err := exec.LookPath(o.Command[0])
	if err != nil && !errors.Is(err, exec.ErrDot) { // a shell would follow PATH to the working folder too
		return cannotRun(o.Command[0], err)
	}
	paths, err := home.Locate(o.Pipe)
	if err != nil {
		return StatusFailed, err
	}
	capture, err := planCapture(o, paths.Pipe)
	if err != nil {
		return StatusFailed, err
	}
	// The shim starts up while the lease is being taken.
	p, err := spawn(paths, o.Detach)
	if err != nil {
		return StatusFailed, fmt.Errorf("cannot start the command's shim: %w", err)
	}
	defer p.close()
	k := &keeper{broker: client.Options{Pipe: paths.Pipe, URL: o.URL, Token: o.Token, Name: "offstage run", Warnings: os.Stderr}}
	defer k.close()
	if err := k.take(ctx, o, p.holders); err != nil {
		return StatusFailed, err
	}
	env, err := variables(o, k.grant)
	if err != nil {
		return StatusFailed, err
	}
	start := order{Path: []byte(path), Verbatim: verbatim(o.Command[1:]), Env: env, Desktop: k.grant.Desktop}
	start.Capture, start.Capture.Lease = capture, k.grant.Lease
	for _, arg := range o.Command {
		start.Args = append(start.Args, []byte(arg))
	}
	if o.Detach {
		start.Log, start.Timeout = k.grant.Log, o.Timeout
		return detach(p, start, k.grant.Lease)
	}
	start.Server, start.Chromium = o.Server, o.Chromium
	return attend(ctx, p, k, start, o.Timeout)
}

func cannotRun(name string, err error) (int, error) {
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return StatusNotFound, fmt.Errorf("%s: command not found", name)
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return StatusCannotRun, fmt.Errorf("%s cannot be run: %w", name, err)
}

func detach(p *parent, start order, lease int64) (int, error) {
	p.link.send(start)
	var r report
	if !p.link.receive(&r) {
		return StatusFailed, errors.New("the command's shim was killed")
	}
	if r.Failure != "" {
		return r.Status, errors.New(r.Failure)
	}
	fmt.Println(lease)
	return 0, nil
}

// attend stays with the command until its tree has gone.
func attend(ctx context.Context, p *parent, k *keeper, start order, timeout time.Duration) (int, error) {
	p.start(start)
	var r report
	reported := make(chan bool, 1)
	go func() { reported <- p.link.receive(&r) }()
	stopKeeping := k.keep(ctx, p.letGo)

	var overdue <-chan time.Time
	if timeout > 0 {
		overdue = time.After(timeout)
	}
	var timedOut, heard bool
	var saved string
	select {
	case heard = <-reported:
	case <-overdue:
		timedOut, saved = true, start.Capture.saveScreen(ctx)
		p.link.send(nudge{End: true})
		heard = <-reported
	}
	stopKeeping()
	p.finish(heard)
	revoked := k.release(ctx)

	switch {
	case timedOut:
		return StatusTimeout, fmt.Errorf("the command was ended after %s (--timeout)%s", timeout, saved)
	case !heard && p.interruption() != 0:
		return p.interruption(), nil
	case !heard:
		return StatusFailed, errors.New("the command's shim was killed, so the command was ended")
	case r.Failure != "":
		return r.Status, errors.New(r.Failure)
	case r.Ended && revoked != nil:
		return StatusFailed, revoked
	}
	return r.Status, revoked
}

func say(format string, args ...any) {
	fmt.Fprintln(os.Stderr, "offstage:", text.Safe(fmt.Sprintf(format, args...)))
}
