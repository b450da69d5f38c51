package run

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/offstage-dev/offstage/client"
	"github.com/offstage-dev/offstage/internal/util/text"
	"github.com/offstage-dev/offstage/protocol"
)

// MaxHold is the longest that Options.HoldOnFailure may be. The broker keeps a browser awake for no longer.
const MaxHold = 7 * 24 * time.Hour

// hold describes how to keep a failed command's lease and processes for a person to look at. Its zero value keeps nothing.
//
// Run times the hold of an attached command, because only run knows whether a person interrupted it. Its shim merely waits
// before it ends the tree. The shim of a detached command does everything itself. Either way the evidence and the recordings
// are finished first, so that they show nothing of what the person does.
type hold struct {
	For     time.Duration
	Lease   int64
	Link    string
	Browser bool
	Broker  client.Options
}

// planHold gets the lease's link before the command starts, so that it can be printed even if the command fails while the
// broker is being replaced.
func planHold(ctx context.Context, k *keeper, duration time.Duration) (h hold, err error) {
	if duration == 0 {
		return h, nil
	}
	h = hold{For: duration, Lease: k.grant.Lease, Browser: k.grant.Browser != nil}
	h.Broker = client.Options{Pipe: k.broker.Pipe, URL: k.broker.URL, Token: k.broker.Token, Name: k.broker.Name, NoStart: true}
	if h.Link, err = k.link(ctx, false); err == nil && h.Browser {
		err = k.client.Call(ctx, "keep-pages", map[string]int64{"lease": h.Lease}, nil)
	}
	return h, err
}

// link returns a link that opens only this lease on the broker's page.
func (k *keeper) link(ctx context.Context, once bool) (string, error) {
	if !slices.Contains(k.client.Hello().Features, "link") {
		return "", errors.New("the running broker is too old for --hold-on-failure and --watch; upgrade it, and run `offstage restart` on its machine")
	}
	var reply struct{ URL string }
	if err := k.client.Call(ctx, "link", map[string]any{"lease": k.grant.Lease, "once": once}, &reply); err != nil {
		return "", fmt.Errorf("cannot get a link to lease %d: %w", k.grant.Lease, err)
	}
	return reply.URL, nil
}

// failureOf describes an exit status that is worth a hold, and returns "" for any other.
func failureOf(status int) string {
	if status == 0 || uint32(status) == statusCtrlC { //nolint:gosec // a status on Windows has 32 bits
		return ""
	}
	return fmt.Sprint("the command failed with status ", status)
}

func overdueAfter(timeout time.Duration) string {
	return fmt.Sprintf("the command is still running after %s (--timeout)", timeout)
}

// begin announces the hold, and returns a context that ends when the hold's time is up. If the command failed because its
// lease had been taken back, the context has already ended. The ways parameter says how a person can end the hold.
func (h hold) begin(ctx context.Context, to io.Writer, failure, ways string) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithTimeout(ctx, h.For)
	if err := h.keepAwake(ctx); errors.Is(err, protocol.NoLease) {
		cancel()
		return ctx, cancel
	} else if err != nil {
		go h.retryKeepAwake(ctx)
	}
	fmt.Fprintf(to, "offstage: %s; lease %d is held for %s (--hold-on-failure), or until %s\noffstage: open it at %s\n",
		failure, h.Lease, h.For, ways, text.Safe(h.Link))
	return ctx, cancel
}

// keepAwake keeps a browser on demand from being parked until ctx's deadline.
func (h hold) keepAwake(ctx context.Context) error {
	if !h.Browser {
		return nil
	}
	deadline, _ := ctx.Deadline()
	ctx, cancel := context.WithTimeout(ctx, releaseTimeout)
	defer cancel()
	c, err := client.Connect(ctx, h.Broker)
	if err != nil {
		return err
	}
	defer c.Close()
	return c.Call(ctx, "keep-pages", map[string]int64{"lease": h.Lease, "awake_ms": max(1, time.Until(deadline).Milliseconds())}, nil)
}

func (h hold) retryKeepAwake(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second):
		}
		if err := h.keepAwake(ctx); err == nil || errors.Is(err, protocol.NoLease) {
			return
		}
	}
}

// attachedHold is run's part in the hold of an attached command.
type attachedHold struct {
	hold
	parent  *parent
	desktop *startingDesktop
	exited  chan int      // gets the command's status, which may be long before the last report
	mayHold chan struct{} // closed once the shim has finished the evidence and the recordings
	over    chan struct{} // closed once the shim has sent its last report, or has gone
}

func (h hold) attached(p *parent, desktop *startingDesktop) *attachedHold {
	return &attachedHold{hold: h, parent: p, desktop: desktop, exited: make(chan int, 1), mayHold: make(chan struct{}), over: make(chan struct{})}
}

// receive reads the shim's last report, and returns false if there is none.
func (h *attachedHold) receive(last *report) bool {
	defer close(h.over)
	for h.parent.link.receive(last) {
		switch {
		case last.Exited:
			h.exited <- last.Status
		case !last.MayHold:
			return true
		case !isClosed(h.mayHold):
			close(h.mayHold)
		}
		*last = report{}
	}
	return false
}

// wait blocks for the length of the hold. It returns at once if there is no failure, or a person has interrupted the command,
// and as soon as the hold is interrupted, the lease is taken back, or lost is closed.
func (h *attachedHold) wait(ctx context.Context, failure string, lost <-chan struct{}) {
	if h.For == 0 || failure == "" {
		return
	}
	interrupted := h.parent.beginHold(h.For)
	if interrupted == nil {
		return
	}
	await := func(done <-chan struct{}) bool {
		select {
		case <-done:
			return true
		case <-interrupted:
		case <-h.over:
		case <-lost:
		}
		return false
	}
	if !await(h.desktop.done) || h.desktop.err != nil || !await(h.mayHold) { // a desktop that did not start has nothing to show
		return
	}
	ctx, cancel := h.begin(ctx, os.Stderr, failure, "Ctrl-C")
	defer cancel()
	await(ctx.Done())
}
