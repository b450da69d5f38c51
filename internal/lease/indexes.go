package lease

import (
	"fmt"
	"slices"
)

// CheckIndexes recomputes the machine's indexes and counts from its leases, requests and browsers, and returns an
// error for the first that differs. It also reports any transition that was not allowed. It scans everything, so it
// is meant for tests, which call it after every Step.
func (m *Machine) CheckIndexes() error {
	c := indexCheck{Machine: m, err: m.bug}
	c.checkLeases()
	c.checkKeepers()
	c.checkSlots()
	c.checkBrowsers()
	c.checkRequests()
	c.checkQueue()
	c.checkProfiles()
	c.checkUsers()
	return c.err
}

type indexCheck struct {
	*Machine
	err error
}

func (c *indexCheck) must(holds bool, fact string) {
	if !holds && c.err == nil {
		c.err = fmt.Errorf("bug: it is not true that %s", fact)
	}
}

func (c *indexCheck) exists(l *lease) bool {
	if l != nil && l.request != nil && l.request.unparks != nil {
		return l.request.lease == l && l.request.unparks.unparking == l.request && c.exists(l.request.unparks)
	}
	return l != nil && c.leases[l.ID] == l
}

func (c *indexCheck) checkLeases() {
	ports := 0
	for id, l := range c.leases {
		c.must(l.ID == id && l.state != leaseNew && l.state != leaseEnded, "only leases that have begun and not ended are listed")
		c.must(l.live() == (l.request == nil), "a lease has its request until it is granted")
		c.must(l.live() || l.request.lease == l, "a starting lease's request points to it")
		c.must((l.state == leaseRevoked) == (l.Revoked != ""), "exactly the revoked leases have a reason")
		c.must(l.state != leaseSuspended || c.outage != nil, "a lease is suspended only during an outage")
		c.must(!l.live() || l.kept(), "a live lease has a keeper")
		c.must(l.expiry.isSet() == !l.Expires.IsZero(), "a lease with a TTL has an alarm")
		c.must(l.Slot == 0 || c.slots[l.Slot-1].lease == l, "a lease's slot points to it")
		c.must(l.surface == nil || l.surface.lease == l && c.pool.byID[l.Surface] == l.surface, "a lease's browser points to it")
		c.must(l.Profile == "" || c.profiles[l.Profile] != nil && c.profiles[l.Profile].holder == l, "a lease's profile points to it")
		c.must(l.Key == "" || l.state == leaseRevoked || c.keys[l.Key] != nil && c.keys[l.Key].lease == l, "a lease is found by its key")
		c.must(l.Name == "" || l.state == leaseRevoked || c.names[l.Name] != nil && c.names[l.Name].lease == l, "a lease is found by its name")
		for _, port := range l.Ports {
			c.must(c.ports[port], "a lease's ports are taken")
		}
		ports += len(l.Ports)
		c.checkParking(l)
		for req := range l.nested {
			c.must(req.queued, "only queued requests count as nested")
		}
	}
	for _, l := range slices.Concat(c.rested.forRoom.list(), c.rested.due.list()) {
		c.must(c.exists(l), "only leases that exist can be parked")
	}
	for _, a := range c.asks {
		for _, l := range a.leases {
			c.must(c.exists(l) && l.state != leaseRevoked && l.asks > 0, "a request for help uses each of its leases")
		}
	}
	c.must(ports == len(c.ports), "each taken port belongs to exactly one lease")
	c.must(len(c.bars.keys) == len(c.bars.order), "each barred key is listed once")
}

func (c *indexCheck) checkParking(l *lease) {
	running := l.OnDemand != nil && l.surface != nil && l.state != leaseRevoked
	c.must(!l.live() || !l.abandoned(), "an open lease is not kept by its commands alone")
	c.must(l.otherUses >= 0 && l.browserUses >= l.asks && l.asks >= 0, "no more uses have ended than began")
	c.must(l.unparking == nil || l.parked() && l.state != leaseRevoked && c.pending(l.unparking), "only a parked lease waits for a browser")
	c.must(!l.parked() || l.state == leaseRevoked || l.Surface == "" && l.Profile == "", "a parked lease holds no profile")
	c.must((running && l.browserUses == 0) == (l.quiet.isSet() || l.rested), "exactly the quiet browsers are timed for parking")
	c.must(c.rested.forRoom.has(l) == l.couldMakeRoom() && c.rested.due.has(l) == c.dueForParking(l), "the browsers that may be parked are indexed")
	c.must(running || !l.saving && !l.save.isSet(), "only a running browser's state is saved")
}

func (c *indexCheck) checkKeepers() {
	for _, l := range c.leases {
		for _, conn := range l.conns {
			c.must(c.conns[conn] != nil && c.conns[conn].leases[l.ID] == l, "a lease is found by each of its connections")
		}
		for _, h := range l.Holds {
			c.must(slices.Contains(c.processes[h.Process], l), "a lease is found by each of its holders")
		}
	}
	for conn, state := range c.conns {
		for _, l := range state.leases {
			c.must(c.exists(l) && slices.Contains(l.conns, conn), "a connection lists only the leases that it keeps")
		}
		for _, req := range state.requests {
			c.must(slices.Contains(req.conns(), conn) && c.pending(req), "a connection lists only its unanswered requests")
		}
	}
	for p, leases := range c.processes {
		c.must(len(leases) > 0, "a watched process keeps a lease")
		for _, l := range leases {
			c.must(c.exists(l) && slices.ContainsFunc(l.Holds, func(h Holder) bool { return h.Process == p }), "a process lists only the leases that it holds")
		}
	}
	for pid, p := range c.shims {
		c.must(p.PID == pid && c.processes[p] != nil, "each shim is a holder")
	}
}

func (c *indexCheck) checkSlots() {
	for _, s := range c.slots {
		c.must(s.lease == nil || c.exists(s.lease) && s.lease.Slot == s.number, "a slot's lease has that slot")
		c.must((s.state == desktopUsed) == (s.lease != nil && s.lease.live() && s.lease.Desktop == s.name), "exactly the desktops of live leases are in use")
		c.must(!s.idle.isSet() || s.state == desktopClean, "only a clean desktop has an idle TTL")
	}
}

func (c *indexCheck) checkBrowsers() {
	p := &c.pool
	var leased, unused, freeing, transient, controlled, pending int
	for s := range p.all.all() {
		want := c.indexState(s)
		c.must(p.byID[s.ID] == s && s.state != browserGone, "only browsers that exist are listed")
		c.must(s.State == s.state.published(), "a browser's stored state follows its state")
		c.must(s.indexed == want, "a browser has been reindexed since it last changed")
		c.must(s.lease == nil || c.exists(s.lease) && s.lease.surface == s && !s.leaving(), "a browser's lease has that browser, which is not leaving")
		c.must((s.state == browserLeased) == (s.lease != nil && s.lease.live()), "exactly the browsers of live leases are leased")
		c.must(p.leased.has(s) == want.leased, "the leased browsers are indexed")
		c.must(want.unused.surface == nil || p.unused.has(want.unused), "the unused browsers are indexed")
		c.must(s.Profile == "" || c.profiles[s.Profile] != nil && slices.Contains(c.profiles[s.Profile].surfaces, s), "a browser is found by its profile")
		leased += count(want.leased)
		unused += count(want.unused.surface != nil)
		freeing += count(want.freeing)
		transient += count(want.transient)
		controlled += count(want.controlled)
		pending += count(want.pending)
	}
	c.must(p.all.len() == len(p.byID) && p.leased.len() == leased && p.unused.len() == unused, "the pool's indexes have nothing extra")
	c.must(p.freeing == freeing && p.transient == transient && p.controlled == controlled && p.pending == pending, "the pool's counts are right")
}

// pending reports whether req is queued, or admitted and not yet granted.
func (c *indexCheck) pending(req *request) bool {
	return req.queued || c.exists(req.lease) && req.lease.request == req
}

// eachRequest calls visit for every pending request.
func (c *indexCheck) eachRequest(visit func(*request)) {
	for req := range c.queue.all.all() {
		visit(req)
	}
	for _, l := range c.leases {
		if l.request != nil {
			visit(l.request)
		}
		if l.unparking != nil && !l.unparking.queued {
			visit(l.unparking)
		}
	}
}

func (c *indexCheck) checkRequests() {
	var tickets, returning int
	c.eachRequest(func(req *request) {
		for _, ticket := range req.tickets {
			c.must(c.tickets[ticket] == req, "a request is found by each of its tickets")
		}
		c.must(req.Key == "" || c.keys[req.Key] == req, "a request is found by its key")
		for _, conn := range req.conns() {
			c.must(c.conns[conn] != nil && c.conns[conn].requests[req.arrival] == req, "a request is found by each of its connections")
		}
		c.must(req.alarm.isSet() == (req.queued && !req.deadline.IsZero()), "a deadline runs exactly while its request is queued")
		tickets += len(req.tickets)
		returning += count(req.returns)
	})
	c.must(tickets == len(c.tickets), "each ticket belongs to a pending request")
	c.must(returning == c.queue.places.returning, "the waiters that would return after a restart are counted")
	for _, req := range c.names {
		c.must(req.queued || c.exists(req.lease), "each name belongs to a queued request or a lease")
	}
	for _, req := range c.keys {
		c.must(req.queued || c.exists(req.lease), "each key belongs to a queued request or a lease")
	}
}

func (c *indexCheck) checkQueue() {
	q := &c.queue
	var text, forSlot, forCapacity int
	for req := range q.all.all() {
		p := c.profiles[req.profile]
		if req.profile == "" {
			p = &req.user.unnamed
		}
		c.must(c.users[req.user.Name] == req.user && req.user.queued.has(req), "a queued request is found by its user")
		c.must(req.user.reserved.has(req) == (req.reserved && req.browser), "each user's reserved capacity is indexed")
		c.must(req.user.awaiting.has(req) == q.awaitingCapacity.has(req), "each user's requests that await capacity are indexed")
		c.must(req.queued && req.lease == nil, "only requests that have not been admitted are queued")
		c.must(p != nil && p.lanes[req.gate()].requests.has(req) != req.reserved, "a queued request is in its lane unless it has reservations")
		c.must(!req.reserved || req.profile == "" || p != nil && p.reservedBy == req, "a request with reservations has reserved its profile")
		c.must(q.forSlot.has(req) == (req.reserved && req.slot), "the reserved slots are indexed")
		c.must(q.forCapacity.has(req) == (req.reserved && req.browser), "the reserved capacity is indexed")
		text += len(req.Tag)
		forSlot += count(req.reserved && req.slot)
		forCapacity += count(req.reserved && req.browser)
	}
	c.must(q.text == text && q.forSlot.len() == forSlot && q.forCapacity.len() == forCapacity, "the queue's counts are right")
	for req := range q.awaitingCapacity.all() {
		c.must(req.reserved && c.surfaceOf(req.profile) == nil, "a request awaits only capacity if its profile has no browser")
	}
}

func (c *indexCheck) checkProfiles() {
	var retained, fronts int
	for name, p := range c.profiles {
		retainers := 0
		c.eachRequest(func(req *request) { retainers += count(req.retain && req.profile == name) })
		c.must(p.retainers == retainers, "the requests to retain a profile are counted")
		c.must(p.retained == p.countsAsRetained(), "a profile has been reindexed since its retention changed")
		c.must(name == "" || p.inUse(), "a profile that nothing uses or wants is forgotten")
		c.must(p.holder == nil || c.exists(p.holder) && p.holder.Profile == name, "a profile's holder has that profile")
		c.must(p.reservedBy == nil || p.reservedBy.reserved && p.reservedBy.profile == name, "a profile is reserved by a request for it")
		for _, s := range p.surfaces {
			c.must(c.pool.byID[s.ID] == s && s.Profile == name, "a profile lists only its own browsers")
		}
		fronts += c.checkLanes(p)
		retained += count(p.retained)
	}
	for _, u := range c.users {
		fronts += c.checkLanes(&u.unnamed)
		for g := range gates {
			fronts -= u.fronts[g].len()
		}
	}
	c.must(fronts == 0, "only the fronts of lanes are indexed")
	c.must(c.retained == retained, "the retained profiles are counted")
}

// checkLanes returns how many of a profile's lanes have a front.
func (c *indexCheck) checkLanes(p *profile) (fronts int) {
	for g := range gates {
		l := &p.lanes[g]
		for req := range l.requests.all() {
			c.must(req.queued, "a lane has only queued requests")
		}
		front, at := p.front(g)
		c.must(l.front == front && (front == nil || l.gate == at && front.user.fronts[at].has(front)), "the front of each lane is indexed")
		fronts += count(front != nil)
	}
	return fronts
}

func (c *indexCheck) checkUsers() {
	var queued, heads, capped int
	for name, u := range c.users {
		var leases, rested, charged, leased, retained int
		for _, l := range c.leases {
			leases += count(l.User == name)
			rested += count(l.User == name && l.couldMakeRoom())
		}
		for s := range c.pool.all.all() {
			charged += count(s.indexed.charged == u)
			leased += count(s.indexed.charged == u && s.lease != nil)
		}
		for _, p := range c.profiles {
			retained += count(p.retainedBy == u)
		}
		c.must(u.leases == leases && u.rested.len() == rested, "each user's leases are counted")
		c.must(u.charged == charged && u.leased.len() == leased && u.retained == retained, "each user's browsers are counted")
		c.must(u.heads == u.nextHeads() && c.rested.capped.has(u) == u.couldParkForItself(), "a user has been reindexed since their share last changed")
		for g, h := range u.heads {
			c.must(h.request == nil || c.queue.heads[g].has(h), "each user's next requests are indexed")
			heads += count(h.request != nil)
		}
		queued += u.queued.len()
		capped += count(u.couldParkForItself())
	}
	for g := range headKinds {
		heads -= c.queue.heads[g].len()
	}
	c.must(queued == c.queue.all.len() && heads == 0 && capped == c.rested.capped.len(), "the users' indexes have nothing extra")
}
