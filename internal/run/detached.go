package run

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/offstage-dev/offstage/internal/system/proc"
)

// detached is a shim's view of a detached command. One goroutine takes the command through its stages: it becomes ready,
// it runs, and it may be held.
type detached struct {
	*owner
	start   startMsg
	command *proc.Child
	log     io.Writer
	overdue chan struct{} // closed once the timeout has passed
	held    bool          // a command is held at most once
}

// runDetached reports to run as soon as the command has started, and logs its output until its tree has ended.
func (o *owner) runDetached(start startMsg) {
	log, err := startLog(start.Log)
	if err != nil {
		o.link.send(report{Status: StatusFailed, Failure: fmt.Sprintf("cannot make the command's log: %v", err)})
		return
	}
	command := o.startDetached(start, log.input)
	if command == nil {
		return
	}
	o.link.send(report{})
	overdue := make(chan struct{})
	if start.Timeout > 0 {
		time.AfterFunc(start.Timeout, func() { close(overdue) })
	}
	lease, takenBack := context.WithCancel(context.Background())
	go func() { o.await(nil, nil); takenBack() }()

	d := &detached{owner: o, start: start, command: command, log: log.file, overdue: overdue}
	if !start.AwaitsReady || d.reportReadiness(lease) {
		d.awaitEnd(lease)
	}
	o.endDetached(start, command, log)
}

// reportReadiness tells run whether the command became ready, and returns that.
func (d *detached) reportReadiness(lease context.Context) bool {
	r := d.awaitReady(lease)
	d.link.send(r)
	return r.Ready
}

// awaitReady waits for run to say that the command is ready. A command that fails first has its evidence kept, but is not
// held: run is about to fail, and promises that nothing is left running.
func (d *detached) awaitReady(lease context.Context) report {
	told := make(chan controlMsg, 1)
	go func() {
		var m controlMsg
		d.link.receive(&m)
		told <- m
	}()
	failed := inBackground(func() {
		if d.command.Wait() == 0 { // it may have left a server in the background
			d.awaitRest(d.command, false)
		}
	})
	select {
	case <-lease.Done():
		return report{Ended: true}
	case m := <-told:
		if !m.NotReady {
			return report{Ready: m.Ready, Ended: !m.Ready}
		}
		return report{Ended: true, Saved: d.observer.saveQuietly(StatusTimeout, "the command was not ready in time (--ready-timeout)")}
	case <-d.overdue:
		saved := d.observer.saveQuietly(StatusTimeout, timeoutOutcome(d.start.Timeout)+beforeReady)
		return report{Status: StatusTimeout, Ended: true, Saved: d.start.Capture.saveScreen(lease) + saved}
	case <-failed:
		status := d.command.Wait()
		return report{Status: status, Saved: d.observer.saveQuietly(statusBeforeReady(status), exitOutcome(d.command)+beforeReady)}
	}
}

// awaitEnd returns when the command and the processes that it left have exited, or must be ended. The end of the lease is
// no failure, because offstage end is the usual way to stop a detached command.
func (d *detached) awaitEnd(lease context.Context) {
	finished := inBackground(func() { d.command.Wait(); d.awaitRest(d.command, d.start.KeepDaemons) })
	select {
	case <-lease.Done():
		return
	case <-d.overdue:
		d.timeOut(lease)
		return
	case <-d.command.Done():
	}
	d.observer.exited(d.command)
	d.hold(lease, failureOf(d.command.Wait()))
	if isClosed(finished) || d.held && isClosed(d.overdue) { // the timeout may have passed while the failure was being dealt with
		return
	}
	select {
	case <-lease.Done():
	case <-finished:
	case <-d.overdue:
		d.timeOut(lease)
	}
}

func (d *detached) timeOut(lease context.Context) {
	d.observer.timedOut()
	saved := d.start.Capture.saveScreen(lease)
	if d.hold(lease, overdueAfter(d.start.Timeout)); lease.Err() == nil {
		fmt.Fprintf(d.log, "offstage: the command was ended after %s (--timeout)%s\n", d.start.Timeout, saved)
	}
}

// hold announces a hold in the log, and waits until it is over. It returns at once if there is no failure.
func (d *detached) hold(lease context.Context, failure string) {
	h := d.start.Hold
	if h.For == 0 || failure == "" || d.held {
		return
	}
	d.held = true
	select {
	case <-inBackground(d.stopObserving):
	case <-lease.Done():
	}
	if lease.Err() == nil {
		ctx, cancel := h.begin(lease, d.log, failure, fmt.Sprintf("`offstage end %d`", h.Lease))
		defer cancel()
		<-ctx.Done()
	}
}

// inBackground runs work in a goroutine, and returns a channel that is closed when it has returned.
func inBackground(work func()) <-chan struct{} {
	done := make(chan struct{})
	go func() { defer close(done); work() }()
	return done
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
