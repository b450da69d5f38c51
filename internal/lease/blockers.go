package lease

import (
	"iter"
	"slices"

	"github.com/offstage-dev/offstage/internal/lease/wording"
	"github.com/offstage-dev/offstage/protocol"
)

// shortage describes one resource that a waiter needs and cannot have, and the leases that hold it.
type shortage struct {
	what    string
	holders iter.Seq[*lease]
	held    int // how many holders there are
	others  int // the further holders, which the caller may not see
	// unavailable counts the units that no lease holds, but that cannot be lent at the moment.
	unavailable wording.Unavailable
}

func (l shortage) firstHolders(n int) (first []*lease) {
	for holder := range l.holders {
		if len(first) == n {
			break
		}
		first = append(first, holder)
	}
	return first
}

// shortages lists what req lacks, with the holders that the caller may see.
func (m *Machine) shortages(by Caller, req *request) (shortages []shortage) {
	if req.slot && !req.reserved && m.unreservedSlots() <= 0 {
		shortages = append(shortages, m.slotShortage())
	}
	if req.Browser == nil || req.onDemand != nil {
		return shortages
	}
	profileShortage := func(unavailable wording.Unavailable, holders ...*lease) shortage {
		return shortage{what: protocol.LacksProfile, holders: slices.Values(holders), held: len(holders), unavailable: unavailable}
	}
	switch p, warm := m.profileOf(req), m.surfaceOf(req.profile); {
	case IsPrivate(req.profile): // users do not know of this profile, and only the lease's own last browser can occupy it
		return append(shortages, m.browserShortage(by, req))
	case p.holder != nil && !by.Sees(p.holder.User):
		return append(shortages, shortage{what: protocol.LacksProfile, holders: slices.Values([]*lease(nil)), others: 1})
	case p.holder != nil:
		return append(shortages, profileShortage(wording.Unavailable{}, p.holder))
	case warm != nil && warm.stopping():
		return append(shortages, profileShortage(wording.Unavailable{StartingOrStopping: 1}))
	case p.reservedBy != nil && p.reservedBy.Before(req):
		return append(shortages, profileShortage(wording.Unavailable{Promised: 1}))
	case len(shortages) == 0, m.capped(req), req.browser && warm == nil && m.headroom()+m.pool.transient <= 0:
		return append(shortages, m.browserShortage(by, req))
	}
	return shortages
}

func (m *Machine) slotShortage() shortage {
	slots := m.slots[:m.cfg.Max]
	l := shortage{what: protocol.LacksSlot, holders: func(yield func(*lease) bool) {
		for _, s := range slots {
			if s.lease != nil && !yield(s.lease) {
				return
			}
		}
	}}
	for range l.holders {
		l.held++
	}
	free := m.freeSlots()
	l.unavailable = wording.Unavailable{Dirty: len(slots) - l.held - free, Promised: free}
	return l
}

// capped reports whether req is held back by its user's cap.
func (m *Machine) capped(req *request) bool {
	return !req.reserved && m.contested(req)&gateCapacity != 0 && req.user.atCap()
}

func (m *Machine) browserShortage(by Caller, req *request) shortage {
	u, leased := req.user, &m.pool.leased
	l := shortage{what: protocol.LacksBrowser, unavailable: wording.Unavailable{StartingOrStopping: m.pool.transient, Controlled: m.pool.controlled}}
	if m.capped(req) {
		l.what, leased = protocol.LacksCap, &u.leased
		l.unavailable = wording.Unavailable{Promised: u.reserved.len(), Retained: u.charged - u.leased.len()}
	} else if !by.IsAdmin() {
		l.others, leased = leased.len()-u.leased.len(), &u.leased
	}
	l.held, l.holders = leased.len(), func(yield func(*lease) bool) {
		for s := range leased.all() {
			if !yield(s.lease) {
				return
			}
		}
	}
	return l
}

// explain describes what req is waiting for and who holds it, in words that its own user may read.
func (m *Machine) explain(req *request) wording.Wait {
	wait := wording.Wait{Restarted: m.queue.places.missing > 0, Slots: m.cfg.Max, Browsers: m.cfg.Browsers, Cap: req.user.Browsers, Profile: public(req.profile)}
	for _, l := range m.shortages(req.user.caller(), req) {
		lack := wording.Lack{What: l.what, Held: l.held, Others: l.others, Unavailable: l.unavailable}
		for _, holder := range l.firstHolders(wording.MaxNamed) {
			lack.Holders = append(lack.Holders, holder.words())
		}
		wait.Lacks = append(wait.Lacks, lack)
	}
	return wait
}

// enclosing returns the leases whose command is among a process's ancestors.
func (m *Machine) enclosing(ancestors []int) (leases []*lease) {
	for _, pid := range ancestors {
		if shim, ok := m.shims[pid]; ok {
			leases = append(leases, m.processes[shim]...)
		}
	}
	leases = slices.DeleteFunc(leases, func(l *lease) bool { return !m.caller.Sees(l.User) })
	for _, l := range leases {
		if l.nested == nil {
			l.nested = map[*request]bool{}
		}
	}
	return leases
}

// deadlock returns the lease that req runs inside if req can never be served, and otherwise nil. That happens
// when every holder of a resource that req needs has a command which is itself waiting for that resource.
func (m *Machine) deadlock(req *request) *lease {
	if len(req.inside) == 0 {
		return nil
	}
	for _, l := range m.shortages(Caller{}, req) {
		var own *lease
		for holder := range l.holders {
			mayBeParked := holder.OnDemand != nil && l.what != protocol.LacksSlot
			if l.unavailable != (wording.Unavailable{}) || mayBeParked || !m.awaits(holder, l.what) {
				own = nil
				break
			}
			if holder.nested[req] {
				own = holder
			}
		}
		if own != nil {
			return own
		}
	}
	return nil
}

// awaits reports whether a request made by l's command is waiting for the named resource.
func (m *Machine) awaits(l *lease, what string) bool {
	for req := range l.nested {
		if slices.ContainsFunc(m.shortages(Caller{}, req), func(l shortage) bool { return l.what == what }) {
			return true
		}
	}
	return false
}
