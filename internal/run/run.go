// Package run runs a command under a lease, as if it ran directly.
//
// The command's parent is a shim, and the shim holds the lease. Whether the command exits, run is killed or the
// broker revokes the lease, the whole process tree therefore ends before its slot, ports and browser are lent to
// anyone else.
package run

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"time"

	"github.com/offstage-dev/offstage/client"
	"github.com/offstage-dev/offstage/internal/desktop/xvfb"
	"github.com/offstage-dev/offstage/internal/run/environ"
	"github.com/offstage-dev/offstage/internal/run/ready"
	"github.com/offstage-dev/offstage/internal/system/home"
	"github.com/offstage-dev/offstage/internal/system/proc"
	"github.com/offstage-dev/offstage/internal/util/text"
	"github.com/offstage-dev/offstage/protocol"
)

// The exit statuses that come from run rather than from the command.
const (
	StatusTimeout   = 124
	StatusFailed    = 125
	StatusCannotRun = 126
	StatusNotFound  = 127
)

// KeepDaemonsVariable is the variable that turns on Options.KeepDaemons.
const KeepDaemonsVariable = "OFFSTAGE_KEEP_DAEMONS"

// Options describes the command to run and the lease to run it under.
type Options struct {
	// Pipe, or URL and Token, name the broker.
	Pipe, URL, Token string

	Command []string
	// Expand replaces {NAME} in the command's arguments with the lease's variable.
	Expand bool
	// Lease is the id or name of an existing lease to run under. If it is empty, Request is used to take a new one.
	Lease   string
	Request protocol.LeaseRequest
	// PortNames are the variables that get the lease's ports, in order.
	PortNames []string
	// HostBus leaves the command on the caller's session bus.
	HostBus bool
	// PrivateHome gives the command an empty home and XDG folders, which are erased with the lease.
	PrivateHome bool
	// KeepDaemons leaves the command's remaining processes running when it exits by itself. If the command is
	// ended or killed, only its daemons are left running.
	KeepDaemons bool
	// Server, on Linux, gives an attached command an X server of its own.
	Server  *xvfb.DedicatedOptions
	Timeout time.Duration
	// HoldOnFailure is how long to keep the lease and the command's processes if the command fails or times out.
	HoldOnFailure time.Duration
	// Watch, if not nil, opens a link to the lease's viewer in the user's browser.
	Watch func(link string) error
	// Chromium is true if the command is a Chromium browser. On Unix, run then ends it with the signal that
	// makes it shut down as if its user had closed it.
	Chromium bool
	// Detach makes Run return once the command has started. It prints the id of a new lease.
	Detach bool
	// Ready makes a detached run also wait until each of these ports is ready, for at most ReadyTimeout.
	Ready        []ready.Check
	ReadyTimeout time.Duration
	// Screenshot is the file in which to save the screen when Timeout expires. Record is the file in which to
	// save a video of the desktop or the browser.
	Screenshot, Record string
	// Artifacts is the folder in which to keep the evidence of a failure.
	Artifacts string
	// GivenTag is the tag if the user chose it. The default tag is not published, because it has the command's arguments.
	GivenTag string
}

// Run runs the command. It returns the status to exit with, and an error to print if there is one.
func Run(ctx context.Context, o Options) (int, error) {
	path, err := exec.LookPath(o.Command[0])
	if err != nil && !errors.Is(err, exec.ErrDot) { // like a shell, allow PATH to lead to the working directory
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
	p, err := spawn(paths, o)
	if err != nil {
		return StatusFailed, fmt.Errorf("cannot start the command's shim: %w", err)
	}
	defer p.close()
	k := &keeper{broker: client.Options{Pipe: paths.Pipe, URL: o.URL, Token: o.Token, Name: "offstage run", Warnings: os.Stderr}}
	defer k.close()
	var env environ.Changes
	var onFailure hold
	err = k.take(ctx, o, p.holders, func(grant protocol.Grant) (err error) {
		// The broker checks this for a new lease only. It lets any session attach, so that a run can rejoin a broker that was restarted from another.
		if err := proc.CheckSession(k.client.Hello().PID, os.Getpid()); err != nil && grant.Desktop != "" {
			return err
		}
		if onFailure, err = planHold(ctx, k, o.HoldOnFailure); err != nil {
			return err
		}
		env, err = prepareEnvironment(ctx, o, grant)
		return err
	})
	if err != nil {
		return StatusFailed, err
	}
	args := o.Command[1:]
	if o.Expand {
		if args, err = expand(args, env.Set); err != nil {
			return StatusFailed, err
		}
	}
	start := startMsg{Path: []byte(path), Verbatim: verbatim(args), Env: env, Desktop: k.grant.Desktop, KeepDaemons: o.KeepDaemons, Timeout: o.Timeout}
	start.Linger = k.grant.Open && !o.KeepDaemons
	start.Capture = capture.under(o, k.grant)
	for _, arg := range slices.Concat(o.Command[:1], args) {
		start.Args = append(start.Args, []byte(arg))
	}
	start.Hold = onFailure
	if err := watch(ctx, k, o.Watch); err != nil {
		return StatusFailed, err
	}
	if o.Detach {
		start.Log = k.grant.Log
		status, err := detachWhenReady(ctx, o, p, k, start)
		if err == nil && o.Lease == "" {
			fmt.Println(k.grant.Lease)
		}
		return status, err
	}
	start.Server, start.Chromium = o.Server, o.Chromium
	return supervise(ctx, p, k, start, o.Timeout)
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

func detach(p *parent, start startMsg) (int, error) {
	p.link.send(start)
	var r report
	if !p.link.receive(&r) {
		return StatusFailed, errors.New("the command's shim was killed")
	}
	if r.Failure != "" {
		return r.Status, errors.New(r.Failure)
	}
	return 0, nil
}

// supervise starts an attached command, waits until its tree has ended, and releases the lease.
func supervise(ctx context.Context, p *parent, k *keeper, start startMsg, timeout time.Duration) (int, error) {
	var overdue <-chan time.Time
	if timeout > 0 {
		start.Capture.Deadline = time.Now().Add(timeout)
		overdue = time.After(timeout) // start this timer first, so that it has fired when the shim's timer continues us
	}
	p.start(start)
	var r report
	reported := make(chan bool, 1)
	desktop := followDesktop(ctx, k.client, k.grant)
	hold := start.Hold.attached(p, desktop)
	go func() { reported <- hold.receive(&r) }()
	stopKeeping := k.keep(ctx, p.withoutAdopting)

	var timedOut, gotReport bool
	var saved string
	select {
	case gotReport = <-reported:
	case status := <-hold.exited:
		hold.wait(ctx, failureOf(status), k.helper.lost)
		p.end()
		gotReport = <-reported
	case <-overdue:
		timedOut, saved = true, start.Capture.saveScreen(ctx)
		hold.wait(ctx, overdueAfter(timeout), k.helper.lost)
		p.end()
		gotReport = <-reported
	case <-desktop.failed:
		p.end()
		gotReport = <-reported
	case <-k.helper.lost:
		p.end()
		gotReport = <-reported
	}
	stopKeeping()
	if r.Lingers {
		p.leave(r.Status)
	}
	p.finish(gotReport)
	// A command that has failed may have done so because of its desktop. One that was interrupted must not linger.
	notStarted := desktop.failure(gotReport && !r.Ended && r.Status <= 128, p.stopRelaying)
	revoked := k.release(ctx, r.Kept)

	switch {
	case notStarted != nil:
		return StatusFailed, notStarted
	case timedOut:
		return StatusTimeout, fmt.Errorf("the command was ended after %s (--timeout)%s", timeout, saved)
	case !gotReport && p.interruption() != 0:
		return p.interruption(), nil
	case !gotReport:
		return StatusFailed, errors.New("the command's shim was killed, so the command was ended")
	case r.Failure != "":
		return r.Status, errors.New(r.Failure)
	case r.Ended && revoked != nil:
		return StatusFailed, revoked
	}
	return r.Status, revoked
}

func printMessage(format string, args ...any) {
	fmt.Fprintln(os.Stderr, "offstage:", text.Safe(fmt.Sprintf(format, args...)))
}
