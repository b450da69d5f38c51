package web

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/offstage-dev/offstage/internal/desktop"
	"github.com/offstage-dev/offstage/internal/hint"
	"github.com/offstage-dev/offstage/internal/text"
	"github.com/offstage-dev/offstage/protocol"
)

const (
	// feedPause lets a burst of events make one state.
	feedPause = 200 * time.Millisecond
	// heartbeat catches what no event tells of, such as a renewal, and shows the page that the broker lives.
	heartbeat = 5 * time.Second
	// profilesPatience is how long a state waits for an allocator's list.
	profilesPatience = time.Second
	// longestText is the most characters of a user's text that a page is sent.
	longestText = 200
	// mostWaiters is how many of the queue it is sent.
	mostWaiters = 100
)

// state is all that the page shows. Times in it are milliseconds since 1970.
type state struct {
	Now      int64               `json:"now"`
	Broker   protocol.BrokerInfo `json:"broker"`
	Slots    usage               `json:"slots"`
	Browsers usage               `json:"browsers"`
	Cards    []card              `json:"cards"`
	Waiting  int                 `json:"waiting"`
	Waiters  []protocol.Waiter   `json:"waiters"`
	Profiles []profile           `json:"profiles"`
	Events   []protocol.Event    `json:"events"`
	// Unshared says why desktops can be seen only in screenshots, if that is so.
	Unshared string `json:"unshared"`
}

// usage is how much of a limit is taken. Aside is dirty slots, or browsers that nobody has.
type usage struct {
	Leased int `json:"leased"`
	Aside  int `json:"aside"`
	Limit  int `json:"limit"`
}

type profile struct {
	Name     string `json:"name"`
	LastUsed int64  `json:"lastUsed"`
}

// feed sends the state, and again whenever it may have changed.
func (s *server) feed(w http.ResponseWriter, r *http.Request) {
	serveSocket(w, r, func(page socket) error {
		ctx := page.CloseRead(r.Context())
		watcher := s.broker.Watch(nil)
		defer watcher.Close()
		var profiles []profile
		for stale := true; ; {
			began := time.Now()
			if stale {
				profiles = s.profiles(ctx, profiles)
			}
			now, err := s.state(ctx, profiles)
			if err == nil {
				err = page.tell(now)
			}
			if err != nil {
				return err
			}
			took := time.Since(began)
			select {
			case event := <-watcher.Events:
				stale = event.Profile != ""
			case <-time.After(heartbeat):
				stale = false
			case <-ctx.Done():
				return nil
			}
			time.Sleep(feedPause + min(4*took, time.Second)) // a busy broker's time is not for its page
			for len(watcher.Events) > 0 {
				stale = (<-watcher.Events).Profile != "" || stale
			}
		}
	})
}

// profiles keeps to the last list if the allocator gives none.
func (s *server) profiles(ctx context.Context, last []profile) (all []profile) {
	ctx, cancel := context.WithTimeout(ctx, profilesPatience)
	defer cancel()
	listed, err := s.broker.Profiles(ctx)
	if err != nil {
		return last
	}
	for _, p := range listed {
		all = append(all, profile{Name: shown(p.Name), LastUsed: millis(p.LastUsed)})
	}
	return all
}

func (s *server) state(ctx context.Context, profiles []profile) (state, error) {
	status, err := s.broker.Status(ctx)
	if err != nil {
		return state{}, err
	}
	now := state{
		Now: time.Now().UnixMilli(), Broker: status.Broker, Cards: cardsOf(status, s.rules.Fixed), Profiles: append([]profile{}, profiles...),
		Slots: usage{Leased: len(status.Leases), Limit: s.rules.Slots()}, Browsers: usage{Limit: s.rules.Browsers},
		Waiting: len(status.Waiters), Waiters: status.Waiters[:min(len(status.Waiters), mostWaiters)],
		Events: append([]protocol.Event{}, s.broker.Recent()...),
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
	for i, w := range now.Waiters {
		now.Waiters[i].Tag, now.Waiters[i].Profile = shown(w.Tag), shown(w.Profile)
	}
	_, noViewer := hint.FindNoVNC()
	if err := cmp.Or(desktop.CannotShare(), noViewer); err != nil {
		now.Unshared = err.Error()
	}
	return now, nil
}

// shown keeps a user's text short, and from reordering what stands beside it.
func shown(s string) string { return text.Safe(text.Clip(s, longestText)) }

// millis reads a time in status. It gives 0 for none.
func millis(at string) int64 {
	t, err := time.ParseInLocation(protocol.TimeLayout, at, time.Local)
	if err != nil {
		return 0
	}
	return t.UnixMilli()
}
