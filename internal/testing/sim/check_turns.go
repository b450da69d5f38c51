package sim

import (
	"slices"

	"github.com/offstage-dev/offstage/protocol"
)

// This file checks users' caps, and that users take turns.

// browsersOf returns how many browsers certainly count against a user's cap.
func (c *checker) browsersOf(user string) (n int) {
	for id, s := range c.surfaces {
		if c.isLeased(id) && !s.unfit && !s.claimed || s.retained && !s.claimed && !c.rules.Fixed {
			n += count(c.userOfSurface(id) == user)
		}
	}
	return n
}

func (c *checker) isAtCap(user string) bool {
	limit := c.users[user].Browsers
	return limit > 0 && c.browsersOf(user) >= limit
}

// mayBeAtCap reports whether r's user would be at their cap, if each of the rivals that are the user's had a browser.
func (c *checker) mayBeAtCap(r *request, rivals []*request) bool {
	limit, n := c.users[r.user].Browsers, c.browsersOf(r.user)
	for _, rival := range rivals {
		n += count(rival != r && rival.user == r.user && rival.wantsBrowser())
	}
	return limit > 0 && r.wantsBrowser() && n >= limit
}

// allRequests returns the requests in no particular order.
func (c *checker) allRequests() (all []*request) {
	for _, r := range c.requests {
		all = append(all, r)
	}
	return all
}

func (c *checker) checkCaps() {
	for name, u := range c.users {
		must(u.Browsers == 0 || c.browsersOf(name) <= u.Browsers, "caps: a user has no more browsers than their cap", name)
	}
}

// rotation is a user's place among the waiters of one priority.
type rotation struct {
	user     string
	priority protocol.Priority
}

// wait follows a user who has been ready for a browser, and has not been given one.
type wait struct {
	// allowance is how often each other user may be served meanwhile: once for each reservation that it may have had
	// already, once in its turn, and once more while this user's own reservation awaits its capacity.
	allowance int
	passedBy  map[string][]*request // by the hash of a token, since a later user of one name starts afresh
}

// pass records that another user's request has been served, and returns how many turns that user has had meanwhile.
func (w *wait) pass(hash string, r *request) int {
	w.passedBy[hash] = append(w.passedBy[hash], r)
	return len(w.passedBy[hash])
}

// forgetReturned forgets the turns that have been given back: those of requests whose browser has failed, and of those that
// are waiters again, as when their desktop was dirty.
func (w *wait) forgetReturned(waiters []*request) {
	for hash, served := range w.passedBy {
		w.passedBy[hash] = slices.DeleteFunc(served, func(r *request) bool { return r.retried || slices.Contains(waiters, r) })
	}
}

// allowForRestart is called when a browser is stopped to change its mode. If a person controls it, no other user could have
// had its place, so its user fills that place again without a turn.
func (c *checker) allowForRestart(s *surface) {
	for _, w := range c.waits {
		w.allowance += count(s.controlled())
	}
}

// checkTurns checks that no user is served again and again while another waits for the same thing.
func (c *checker) checkTurns(waiters []*request) {
	if len(c.users) == 1 {
		return
	}
	requests, leaving := c.allRequests(), 0
	for _, s := range c.surfaces {
		leaving += count(s.claimed || !s.started)
	}
	waits := map[rotation]*wait{}
	for _, w := range waiters {
		if key := (rotation{w.user, w.Priority}); c.lacksOnlyRoom(w, requests) {
			if waits[key] = c.waits[key]; waits[key] == nil {
				waits[key] = &wait{allowance: 1 + leaving + count(c.rules.Browsers > 1), passedBy: map[string][]*request{}}
			}
			waits[key].forgetReturned(waiters)
		}
	}
	served := slices.DeleteFunc(requests, func(r *request) bool { return !r.waiting || !r.wantsBrowser() || slices.Contains(waiters, r) })
	for _, r := range append(served, c.arrivals(waiters)...) {
		delete(waits, rotation{r.user, r.Priority})
	}
	for _, r := range served {
		if r.retried {
			continue // its second try belongs to the same turn
		}
		if c.reusesBrowser(r) && (leaving > 0 || c.ownsBrowser(r)) {
			continue // the waiting user may have had their turn, and be waiting for a slow stop
		}
		for key, w := range waits {
			if key.priority == r.Priority && c.waits[key] == w {
				must(w.pass(c.users[r.user].Hash, r) <= w.allowance, "turns: users of equal priority take turns", r.Tag, key.user)
			}
		}
	}
	c.waits = waits
}

// arrivals returns the requests for a browser that have never been shown as waiters, each of which has had a turn.
func (c *checker) arrivals(waiters []*request) []*request {
	return slices.DeleteFunc(c.allRequests(), func(r *request) bool { return r.waiting || !r.wantsBrowser() || slices.Contains(waiters, r) })
}

func (c *checker) lacksOnlyRoom(w *request, requests []*request) bool {
	// A waiter whose profile's browser is stopping may have reserved that browser's place, which counts against the cap.
	earlier := slices.DeleteFunc(slices.Clone(requests), func(r *request) bool { return r.waiting && !c.isStopping(r.profile()) })
	return w.wantsBrowser() && !w.wantsSlot() && !c.outage && !c.mayBeAtCap(w, earlier) && !c.isHeld(w.profile()) && !c.hasBrowser(w.profile()) &&
		!slices.ContainsFunc(earlier, func(r *request) bool { return r != w && w.profile() != "" && r.profile() == w.profile() })
}

func (c *checker) hasBrowser(profile string) bool {
	for _, s := range c.surfaces {
		if profile != "" && s.Profile == profile {
			return true
		}
	}
	return false
}

func (c *checker) isStopping(profile string) bool {
	for _, s := range c.surfaces {
		if profile != "" && s.Profile == profile && s.claimed {
			return true
		}
	}
	return false
}

// reusesBrowser reports whether r, which was admitted in this step, may have been given a browser that already existed.
func (c *checker) reusesBrowser(r *request) bool {
	for _, s := range c.surfaces {
		if s.Profile == r.profile() && s.launchedIn < c.steps && !s.claimed && !c.isLeased(s.ID) {
			return true
		}
	}
	return false
}

// ownsBrowser reports whether r's profile has a browser that no other user could have had.
func (c *checker) ownsBrowser(r *request) bool {
	for _, s := range c.surfaces {
		if r.profile() != "" && s.Profile == r.profile() && (s.retained || s.controlled()) {
			return true
		}
	}
	return false
}
