package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/offstage-dev/offstage/internal/system/proc"
	"github.com/offstage-dev/offstage/protocol"
)

// With Options.Ready, run tests the ports, and the shim keeps the command only if run tells it that they are ready.
// The command therefore ends even if run is killed while it waits.

// beforeReady ends the description of a failure that came first.
const beforeReady = " before it was ready"

// statusBeforeReady returns run's status for a command that has exited before it was ready, which is a failure even with 0.
func statusBeforeReady(status int) int { return cmp.Or(status, StatusFailed) }

// shimExitTimeout is how long run waits for the shims of a command that was not ready. They have to end its tree, and
// perhaps finish its videos.
const shimExitTimeout = 30 * time.Second

// detachWhenReady starts a detached command, and waits until the ports in o.Ready are ready. If they never are, it
// returns once the command's tree has ended.
func detachWhenReady(ctx context.Context, o Options, p *parent, k *keeper, start startMsg) (int, error) {
	if len(o.Ready) == 0 {
		return detach(p, start)
	}
	ports, err := portsToCheck(o, k.grant)
	if err != nil {
		return StatusFailed, err
	}
	var shims []*proc.Process
	for _, pid := range p.holders() {
		if process, err := proc.Open(pid); err == nil {
			defer process.Close()
			shims = append(shims, process)
		}
	}
	signals := make(chan os.Signal, 1)
	stopCatching := catchInterruptions(signals)
	defer stopCatching()
	start.AwaitsReady = true
	if status, err := detach(p, start); err != nil {
		return status, err
	}

	checking, cancel := context.WithTimeout(ctx, o.ReadyTimeout)
	defer cancel()
	checked, reported := make(chan error, 1), make(chan report, 1)
	go func() { checked <- awaitPorts(checking, o, ports) }()
	go func() {
		var r report
		if !p.link.receive(&r) {
			r.Failure = "the command's shim was killed, so the command was ended"
		}
		reported <- r
	}()
	var (
		r        report
		notReady error
		caught   os.Signal
	)
	select {
	case r = <-reported:
	case notReady = <-checked:
		p.link.send(controlMsg{Ready: notReady == nil, NotReady: notReady != nil})
		r = <-reported
	case caught = <-signals:
		p.link.send(controlMsg{End: true})
		stopCatching() // a second Ctrl-C need not wait
		r = <-reported
	}
	if cancel(); r.Ready {
		return 0, nil
	}
	awaitExits(shims)
	revoked := k.release(ctx, false)
	if caught != nil {
		p.interruptedBy(caught)
		return 128 + int(caught.(syscall.Signal)), errors.New("interrupted before the command was ready, so it was ended")
	}
	printLogTail(start.Log, k.grant.Lease)
	switch {
	case r.Failure != "":
		return StatusFailed, errors.New(r.Failure)
	case !r.Ended:
		return statusBeforeReady(r.Status), fmt.Errorf("the command exited with status %d before it was ready%s", r.Status, r.Saved)
	case r.Status == StatusTimeout:
		return StatusTimeout, fmt.Errorf("the command was ended after %s (--timeout), before it was ready%s", o.Timeout, r.Saved)
	case notReady != nil:
		return StatusTimeout, fmt.Errorf("the command was ended after %s (--ready-timeout), because %w%s", o.ReadyTimeout, notReady, r.Saved)
	}
	return StatusFailed, cmp.Or(revoked, errors.New("the command was ended before it was ready"))
}

// portsToCheck returns the port of each check in o.Ready.
func portsToCheck(o Options, grant protocol.Grant) (ports []int, err error) {
	c := choices{PortNames: o.PortNames}
	if o.Lease != "" {
		if c, err = loadChoices(o, grant); err != nil {
			return nil, err
		}
	}
	for _, check := range o.Ready {
		i := slices.Index(c.PortNames, check.Name)
		if i < 0 || i >= len(grant.Ports) {
			return nil, fmt.Errorf("--ready %.40q: lease %d has no --port of that name", check.Name, grant.Lease)
		}
		ports = append(ports, grant.Ports[i])
	}
	return ports, nil
}

// awaitPorts returns nil once every check has passed. If ctx ends first, it describes the first that has not.
func awaitPorts(ctx context.Context, o Options, ports []int) error {
	failures := make([]error, len(ports))
	var checks sync.WaitGroup
	for i, check := range o.Ready {
		checks.Go(func() {
			if err := check.Await(ctx, ports[i]); err != nil {
				failures[i] = fmt.Errorf("%s (port %d) was not ready: %w", check, ports[i], err)
			}
		})
	}
	checks.Wait()
	return cmp.Or(failures...)
}

func awaitExits(shims []*proc.Process) {
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		for _, process := range shims {
			_ = process.Wait()
		}
	}()
	select {
	case <-exited:
	case <-time.After(shimExitTimeout):
		printMessage("warning: the command has not ended after %s; offstage ps lists its lease until it does", shimExitTimeout)
	}
}
