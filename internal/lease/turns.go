package lease

import (
	"cmp"
	"slices"

	"github.com/offstage-dev/offstage/protocol"
)

// These rules say how users share the broker:
//
//   - Each user's own requests are served in the order of request.Before.
//   - Among the users whose next requests have the same priority, the one whose last turn is oldest goes first. A turn
//     is taken when a request is admitted or its resources are reserved, and is given back if the reservation is undone.
//   - Room that is made for reservations goes round the users who have them in the same way. If there turns out to be
//     too little, the user whose last turn is newest gives way.
//   - A user who is at their cap is passed over. The cap counts the user's leased, reserved, retained and
//     controlled browsers. It does not count the other idle ones, because any waiter can reclaim those.
//
// The queue holds only the next request of each user for each gate, so neither the number of a user's waiters nor the
// number of users at their caps adds to the cost of a step.

// share is one user's part of the queue and the pool.
type share struct {
	queued sorted[*request]
	// unnamed has the lanes of the user's requests that want no profile.
	unnamed profile
	// fronts holds the first request of each lane whose profile is available, indexed by what else it needs.
	fronts [gates]sorted[*request]
	heads  [headKinds]head // the user's entries in queue.heads
	turns  [kindsOfTurn]uint64
	served [2]uint64 // when a request of each priority was last given a browser

	reserved sorted[*request] // the requests that have reserved capacity for a browser
	awaiting sorted[*request] // the user's part of queue.awaitingCapacity
	leased   sorted[*surface]
	charged  int            // the browsers that count against the cap
	retained int            // the profiles that are retained, or that a request asks to retain
	rested   sorted[*lease] // the user's part of restedLeases.forRoom
}

// Heads are indexed by their gate, except for those that have reservations and are awaiting capacity.
const (
	awaitingHeads = gates
	headKinds     = gates + 1
)

// kindsOfTurn is the number of separate rotations: slots and browsers each have one for each priority. With only one,
// a user who is often served one thing would never be first for another.
const kindsOfTurn = 4

// kindOfTurn returns the rotation in which a request with the given needs waits.
func (req *request) kindOfTurn(needs gate) int {
	return count(req.background()) + 2*count(needs&gateCapacity != 0)
}

// head is a request that is its user's next, with the time of that user's last turn.
type head struct {
	*request
	lastTurn uint64
}

// Before orders the heads of different users.
func (h head) Before(other head) bool {
	if h.background() == other.background() && h.lastTurn != other.lastTurn {
		return h.lastTurn < other.lastTurn
	}
	return h.request.Before(other.request)
}

// precedes is like Before, except that a request with reservations has had its turn, and so comes first in its priority.
func (h head) precedes(other head) bool {
	if h.background() == other.background() && h.reserved != other.reserved {
		return h.reserved
	}
	return h.Before(other)
}

// turn records that a request has taken its user's turn, so that the turn can be given back.
type turn struct {
	taken    bool
	kind     int
	previous uint64
}

// contested returns the resources for which req competes with other users.
func (m *Machine) contested(req *request) gate {
	if p := m.profiles[req.profile]; p != nil && p.ownsCapacity() {
		return req.gate() &^ gateCapacity
	}
	return req.gate()
}

func (m *Machine) takeTurn(req *request) {
	if needs := m.contested(req); needs != 0 {
		u, kind := req.user, req.kindOfTurn(needs)
		m.queue.lastTurn++
		req.turn, u.turns[kind] = turn{taken: true, kind: kind, previous: u.turns[kind]}, m.queue.lastTurn
		m.reindexUser(u)
	}
}

func (m *Machine) noteServed(req *request) {
	if req.turn.taken && req.browser {
		req.user.served[count(req.background())] = m.queue.lastTurn
		m.reindexUser(req.user)
	}
}

// returnTurn gives back the turn of a request that has not been served after all. The caller must reindex its user.
func (req *request) returnTurn() {
	if t := req.turn; t.taken {
		req.user.turns[t.kind], req.turn = min(req.user.turns[t.kind], t.previous), turn{}
	}
}

// lastInTurnForRoom returns the reservation of capacity that gives way first. Going by arrival alone would always
// choose the same user, for as long as a stop keeps failing.
func (m *Machine) lastInTurnForRoom() *request {
	last := m.queue.forCapacity.last()
	if len(m.users) == 1 {
		return last
	}
	kind := last.kindOfTurn(gateCapacity)
	for req := range m.queue.forCapacity.all() {
		if req.background() == last.background() && req.user.turns[kind] >= last.user.turns[kind] {
			last = req
		}
	}
	return last
}

// atCap reports whether the user may not have one more browser.
func (u *user) atCap() bool { return u.Browsers > 0 && u.charged+u.reserved.len() >= u.Browsers }

// displaces reports whether req can take over the capacity that a later request of the same user has reserved. It cannot
// if that request had the capacity without a turn, because its profile owned it.
func (req *request) displaces() bool {
	later := req.user.reserved.last()
	return later != nil && req.Before(later) && later.turn.kind == later.kindOfTurn(gateCapacity)
}

// nextHeads returns what the user's entries in queue.heads should be.
func (u *user) nextHeads() (heads [headKinds]head) {
	if req := u.awaiting.first(); req != nil {
		heads[awaitingHeads] = head{request: req, lastTurn: u.served[count(req.background())]}
	}
	for g := range gates {
		req, needs := u.fronts[g].first(), g
		switch {
		case req == nil:
			continue
		case g&gateCapacity == 0:
		case req.displaces():
			needs &^= gateCapacity
		case u.atCap():
			continue
		}
		if heads[needs].request == nil || req.Before(heads[needs].request) {
			heads[needs] = head{request: req, lastTurn: u.turns[req.kindOfTurn(g)]}
		}
	}
	return heads
}

// reindexUser updates queue.heads and restedLeases.capped after a user's share has changed.
func (m *Machine) reindexUser(u *user) {
	for g, next := range u.nextHeads() {
		if last := u.heads[g]; last != next {
			if last.request != nil {
				m.queue.heads[g].set(last, false)
			}
			if u.heads[g] = next; next.request != nil {
				m.queue.heads[g].set(next, true)
			}
		}
	}
	if u.Browsers > 0 {
		m.rested.capped.set(u, u.couldParkForItself())
	}
}

// couldParkForItself reports whether the user has a waiter that is stopped by the cap, and a quiet browser to give up.
func (u *user) couldParkForItself() bool {
	return u.atCap() && u.rested.len() > 0 && u.fronts[gateCapacity].len()+u.fronts[gateCapacity|gateSlot].len() > 0
}

func (u *user) Before(other *user) bool { return u.Name < other.Name }

// inTurns reorders requests, which must be in the order of request.Before, into the order in which they would be served
// if each could be.
func (m *Machine) inTurns(requests []*request) []*request {
	if len(m.users) == 1 {
		return requests
	}
	type rotation struct {
		user       *user
		background bool
	}
	type ranked struct {
		head
		round int
	}
	ranks, rounds, lastTurns := make([]ranked, len(requests)), map[rotation]int{}, map[rotation]uint64{}
	for i, req := range requests {
		r := rotation{req.user, req.background()}
		if rounds[r]++; rounds[r] == 1 {
			lastTurns[r] = req.user.turns[req.kindOfTurn(req.gate())]
		}
		ranks[i] = ranked{head{req, lastTurns[r]}, rounds[r]}
	}
	slices.SortStableFunc(ranks, func(a, b ranked) int {
		return cmp.Or(count(a.background())-count(b.background()), a.round-b.round, cmp.Compare(a.lastTurn, b.lastTurn))
	})
	for i, r := range ranks {
		requests[i] = r.request
	}
	return requests
}

func (req *request) background() bool { return req.Priority == protocol.Background }
