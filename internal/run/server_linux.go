package run

import (
	"maps"
	"slices"
	"syscall"
	"time"

	"github.com/offstage-dev/offstage/internal/desktop/xvfb"
	"github.com/offstage-dev/offstage/internal/run/environ"
	"github.com/offstage-dev/offstage/internal/system/proc"
)

// startServer starts the dedicated X server that start asks for, if any, and adds its variables to start.Env. On
// failure it sends a report and returns false. Call cleanUp after the tree has ended.
func (o *owner) startServer(start *startMsg, messages <-chan controlMsg) (cleanUp func(), ok bool) {
	if start.Server == nil {
		return func() {}, true
	}
	s := xvfb.NewDedicated(o.tree, *start.Server)
	started := make(chan error, 1)
	var variables map[string]string
	go func() {
		var err error
		variables, err = s.Start()
		started <- err
	}()
	sig, err := o.awaitServer(started, messages)
	if sig == 0 && err == nil {
		display := environ.New(variables, true)
		maps.Copy(start.Env.Set, display.Set)
		start.Env.Unset = append(start.Env.Unset, display.Unset...)
		o.server = s.PID()
		return s.CleanUp, true
	}
	failed := report{Status: 128 + int(sig), Ended: true}
	if sig == 0 {
		failed = report{Status: StatusFailed, Failure: "Xvfb failed to start: " + err.Error()}
	}
	o.tree.End(proc.Grace, o.exempt)
	s.CleanUp()
	o.status = failed.Status
	o.link.send(failed)
	return nil, false
}

// awaitServer waits for the server's startup to finish. If a signal interrupts the startup, awaitServer ends the
// tree and returns that signal.
func (o *owner) awaitServer(started <-chan error, messages <-chan controlMsg) (sig syscall.Signal, err error) {
	for !slices.Contains(fatal, sig) {
		select {
		case err := <-started:
			return 0, err
		case s := <-o.signals:
			sig = s.(syscall.Signal)
		case m, open := <-messages:
			if sig = syscall.Signal(m.Signal); !open {
				sig = syscall.SIGTERM
			}
		}
	}
	for {
		o.tree.End(proc.Grace, o.exempt)
		select {
		case <-started:
			return sig, nil
		case <-time.After(10 * time.Millisecond): // the server had not been launched yet, so end the tree again
		}
	}
}

// sweepServers removes the files that a shim left in /tmp when it was killed.
func sweepServers() { xvfb.SweepFolders() }
