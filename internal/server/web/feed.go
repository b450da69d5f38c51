package web

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/offstage-dev/offstage/internal/broker"
	"github.com/offstage-dev/offstage/internal/desktop"
	"github.com/offstage-dev/offstage/internal/system/hint"
	"github.com/offstage-dev/offstage/protocol"
)

const (
	// feedPause is the minimum delay between updates, so that a burst of events causes only one.
	feedPause = 200 * time.Millisecond
	// heartbeat is how often the state is sent when there are no events. That picks up changes that have no
	// event, such as a renewal, and shows the page that the broker is alive.
	heartbeat = 5 * time.Second
	// maxWaiters is the maximum number of queued requests that are sent to the page.
	maxWaiters = 100
)

// state is all that the page shows. Times in it are milliseconds since 1970.
type state struct {
	help
	Now      int64               `json:"now"`
	Broker   protocol.BrokerInfo `json:"broker"`
	Slots    usage               `json:"slots"`
	Browsers usage               `json:"browsers"`
	Cards    []card              `json:"cards"`
	Waiting  int                 `json:"waiting"`
	Waiters  []waiter            `json:"waiters"`
	Profiles []profile           `json:"profiles"`
	Events   []protocol.Event    `json:"events"`
	// OthersWaiting counts the waiters that a member cannot see.
	OthersWaiting int `json:"othersWaiting,omitempty"`
	// Saves means that the allocator can keep a lease's logins as a profile.
	Saves bool `json:"saves"`
}

// usage says how much of a limit is in use. Aside counts dirty slots, or unleased browsers.
type usage struct {
	Leased int `json:"leased"`
	Aside  int `json:"aside"`
	Limit  int `json:"limit"`
}

// waiter is a queued request.
type waiter struct {
	Tag      string            `json:"tag"`
	Priority protocol.Priority `json:"priority"`
	Client   int               `json:"client"`
	Profile  string            `json:"profile,omitempty"`
	Asked    int64             `json:"asked"`
	Lacks    []string          `json:"lacks"`
	// Leases hold what it lacks, and Dirty lists the slots that it could have if they were cleared.
	Leases []int64 `json:"leases"`
	Dirty  []int   `json:"dirty,omitempty"`
}

func waitersOf(status protocol.Status) []waiter {
	var dirty []int
	for _, s := range status.Slots {
		if s.State == protocol.SlotDirty && s.Slot <= status.Broker.Max {
			dirty = append(dirty, s.Slot)
		}
	}
	waiters := []waiter{}
	for _, w := range status.Waiters[:min(len(status.Waiters), maxWaiters)] {
		row := waiter{
			Tag: displayTag(w.Tag), Priority: w.Priority, Client: w.Client, Profile: displayName(w.Profile), Asked: millis(w.AskedAt),
			Lacks: w.Lacks, Leases: w.BlockedBy,
		}
		if slices.Contains(w.Lacks, protocol.LacksSlot) {
			row.Dirty = dirty
		}
		waiters = append(waiters, row)
	}
	return waiters
}

// feed sends the state over a WebSocket, and sends it again whenever it may have changed.
func (s *server) feed(w http.ResponseWriter, r *http.Request) {
	serveSocket(w, r, func(page socket) error {
		ctx := page.CloseRead(r.Context())
		watcher := s.broker.Watch(nil)
		defer watcher.Close()
		if r.URL.Query().Has("help") {
			return s.feedHelp(ctx, page, watcher)
		}
		var profiles []profile
		for stale := true; ; {
			began := time.Now()
			if stale {
				profiles = s.profiles(ctx, profiles)
			}
			now, err := s.state(ctx, profiles)
			if err == nil {
				err = page.sendUpdate(now)
			}
			if err != nil {
				return err
			}
			took := time.Since(began)
			var more <-chan struct{}
			if stale, more = skipEvents(watcher, aboutProfile); more != nil {
				select {
				case <-more:
				case <-time.After(heartbeat):
				case <-ctx.Done():
					return nil
				}
			}
			time.Sleep(feedPause + min(4*took, time.Second)) // update less often when the broker is busy
			changed, _ := skipEvents(watcher, aboutProfile)
			stale = stale || changed
		}
	})
}

// feedHelp sends only the requests for help, for a page that is hidden. It reads the broker's status only when they have
// changed, so a tab that is left open all day costs next to nothing.
func (s *server) feedHelp(ctx context.Context, page socket, watcher *broker.Watcher) error {
	var (
		last help
		due  time.Time
	)
	for stale := true; ctx.Err() == nil; {
		if stale {
			status, err := s.broker.Status(ctx)
			if err != nil {
				return err
			}
			last = helpOf(status)
		}
		if stale || time.Until(due) <= 0 {
			if err := page.sendUpdate(last); err != nil {
				return err
			}
			due = time.Now().Add(heartbeat)
		}
		time.Sleep(feedPause)
		var more <-chan struct{}
		if stale, more = skipEvents(watcher, aboutHelp); more != nil {
			select {
			case <-more:
			case <-time.After(time.Until(due)):
			case <-ctx.Done():
			}
		}
	}
	return nil
}

func aboutProfile(e protocol.Event) bool { return e.Profile != "" }

func aboutHelp(e protocol.Event) bool {
	return e.Event == protocol.EventAsked || e.Event == protocol.EventAnswered
}

// skipEvents consumes the pending events, and reports whether any matched. If there were none, it
// also returns a channel that is closed when the next event arrives.
func skipEvents(watcher *broker.Watcher, match func(protocol.Event) bool) (matched bool, more <-chan struct{}) {
	event, more := watcher.Next()
	for ; event != nil; event, _ = watcher.Next() {
		matched = matched || match(event.Event)
	}
	return matched, more
}

func (s *server) state(ctx context.Context, profiles []profile) (state, error) {
	status, err := s.broker.Status(ctx)
	if err != nil {
		return state{}, err
	}
	waiting := len(status.Waiters)
	status = attribute(status, s.broker.Caller().Name)
	now := state{
		Now: time.Now().UnixMilli(), Broker: status.Broker, Cards: cardsOf(status, s.rules.Fixed), Profiles: append([]profile{}, profiles...),
		Slots: usage{Leased: len(status.Leases), Limit: s.rules.Slots()}, Browsers: usage{Limit: s.rules.Browsers},
		Waiting: waiting, Waiters: waitersOf(status),
		Events: append([]protocol.Event{}, s.broker.Recent()...), help: helpOf(status), Saves: s.broker.SavesProfiles(),
	}
	for _, slot := range status.Slots {
		if slot.State == protocol.SlotDirty {
			now.Slots.Aside++
		}
	}
	for _, surface := range status.Surfaces {
		if surface.Lease != 0 {
			now.Browsers.Leased++
		} else {
			now.Browsers.Aside++
		}
	}
	now.countOthers(status.Others)
	if s.broker.Caller().Only != 0 {
		now.Slots, now.Browsers = usage{}, usage{}
	}
	_, noViewer := hint.FindNoVNC()
	unshared := map[string]error{"": desktop.CannotShare(""), protocol.Wayland: desktop.CannotShare(protocol.Wayland)}
	for i, c := range now.Cards {
		if err := cmp.Or(unshared[c.Kind], noViewer); err != nil && c.Desktop != "" {
			now.Cards[i].Unshared = err.Error()
		} else if noViewer != nil && c.Engine != "" { // a Firefox is shown through a desktop of its own
			now.Cards[i].Unshared = noViewer.Error()
		}
	}
	return now, nil
}
