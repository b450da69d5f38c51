package sim

import (
	"context"
	"slices"
	"time"

	"github.com/offstage-dev/offstage/internal/lease"
)

// commitPause is the time between attempts to reach a store that is down.
const commitPause = time.Second

// commit stores the accumulated writes. Writes that fail are kept and retried.
func (s *sim) commit() {
	b := s.broker
	if b.committing || len(b.unstored)+len(b.onStored) == 0 && !b.outage && !s.storeIsDown() {
		return
	}
	b.committing = true
	writes, waiters := b.unstored, b.onStored
	b.onStored = nil
	wait := s.span(s.plan.latency)
	if b.outage && s.storeIsDown() {
		wait += commitPause
	}
	s.later(wait, func() {
		err := errFault
		if !s.storeIsDown() && !s.chance(s.plan.storeError) {
			err = s.store.Commit(context.Background(), latest(writes))
			must(err == nil, "the store commits", err)
			b.unstored = b.unstored[len(writes):]
		}
		s.log("%d writes are stored: %t", len(writes), err == nil)
		if s.chance(s.plan.crash) {
			s.crash()
		}
		if s.plan.shared && b.outage != (err != nil) {
			b.outage = err != nil
			s.step(lease.Outage{Err: err})
		}
		b.committing = false
		for _, then := range waiters {
			if s.broker == b {
				then(err)
			}
		}
		if s.broker == b {
			s.commit()
		}
	})
}

// latest returns the writes that no later write supersedes, as the real journal does.
func latest(writes []lease.Write) []lease.Write {
	kept := make([]lease.Write, 0, len(writes))
	seen := map[any]bool{}
	for _, w := range slices.Backward(writes) {
		if key := w.Key(); !seen[key] {
			seen[key], kept = true, append(kept, w)
		}
	}
	slices.Reverse(kept)
	return kept
}

// onceStored calls then when every write so far is stored, or has failed to be. A shared store is asked even
// if there is nothing to write, because only its answer shows that no other broker has taken over.
func (s *sim) onceStored(then func(error)) {
	if b := s.broker; len(b.unstored) > 0 || s.plan.shared {
		b.onStored = append(b.onStored, then)
		s.commit()
	} else {
		then(nil)
	}
}

// loseStore makes a shared store unreachable for a while, which may be longer than the grace period.
func (s *sim) loseStore() {
	if s.faultsStopped { // this loss was planned earlier
		return
	}
	s.log("the store is down")
	s.storeBack = s.now.Add(s.duration(time.Second, 1, 2, 4, 8))
	s.commit() // this is the heartbeat
}

func (s *sim) storeIsDown() bool { return s.now.Before(s.storeBack) }
