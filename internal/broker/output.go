package broker

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/offstage-dev/offstage/internal/browser"
	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/internal/system/proc"
	"github.com/offstage-dev/offstage/protocol"
)

// Output is part of what a browser or a display server has printed.
type Output struct {
	Text string `json:"text"`
	// Time is when the last of it was printed, in Unix microseconds.
	Time int64 `json:"time"`
}

// Output returns what a lease's browser or display server has printed, and nothing from before the lease had it. Like
// Frame, it neither wakes a parked browser nor counts as using the lease.
func (a *Access) Output(ctx context.Context, of Subject, query proc.OutputQuery) (Output, error) {
	query.Wait = min(query.Wait, MaxFollowWait)
	ctx, cancel := context.WithTimeout(ctx, query.Wait+pictureTimeout)
	defer cancel()
	s, ctx, err := a.view(ctx, of)
	if err != nil {
		if _, parked := a.Parking(of.Lease); parked && !of.Desktop {
			return Output{Time: query.After}, nil
		}
		return Output{}, err
	}
	defer s.Close()
	var excerpt proc.Excerpt
	if s.Endpoint == "" {
		excerpt, err = a.b.desktops.Log(ctx, s.desktop, query)
	} else {
		excerpt, err = a.browserOutput(ctx, of.Lease, s.Surface, query)
	}
	switch {
	case err == nil:
		return Output{Text: string(excerpt.Text), Time: excerpt.Last}, nil
	case ctx.Err() != nil:
		return Output{}, context.Cause(ctx)
	case errors.Is(err, errors.ErrUnsupported):
		return Output{}, protocol.Errorf(protocol.Unsupported, "the broker keeps no log of it")
	}
	return Output{}, protocol.Errorf(protocol.Unavailable, "cannot read the log: %v", err)
}

func (a *Access) browserOutput(ctx context.Context, id lease.ID, s browser.Surface, query proc.OutputQuery) (proc.Excerpt, error) {
	logger, ok := a.b.allocator.(browser.Logger)
	if !ok {
		return proc.Excerpt{}, errors.ErrUnsupported
	}
	if s.Profile != "" && !s.Private { // only such a browser has had other holders
		since, err := a.hasBrowserSince(id)
		if err != nil {
			return proc.Excerpt{}, err
		}
		query.After = max(query.After, since.UnixMicro())
	}
	return logger.Log(ctx, s.ID, query)
}

// hasBrowserSince returns a time since which a lease has had its present browser.
func (a *Access) hasBrowserSince(id lease.ID) (time.Time, error) {
	l, _, err := a.browserOf(id)
	if err != nil || l.OnDemand == nil {
		return l.Taken, err
	}
	since := make(chan time.Time, 1)
	if !a.b.doAndWait(func() { since <- cmp.Or(a.b.unparked[id], a.b.opened) }) {
		return time.Time{}, lease.ErrStopping
	}
	return <-since, nil
}
