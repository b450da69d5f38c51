package lease

import (
	"slices"
	"time"

	"github.com/offstage-dev/offstage/internal/lease/wording"
	"github.com/offstage-dev/offstage/internal/util/text"
	"github.com/offstage-dev/offstage/protocol"
)

// An on-demand lease's browser is quiet while nothing uses it. It is parked after the idle TTL of quiet, or after
// ParkAfter if a queued request needs its place or its profile. Parking first saves the browser's state, and is
// called off if the browser is used meanwhile or turns out to be downloading.
//
// The state is also saved shortly after each use, so that a browser that crashes can be brought back too.

// saveDelay is the time from a use of a browser until its state is saved. It also limits how often that happens.
const saveDelay = 500 * time.Millisecond

type (
	// SaveState makes an on-demand lease's browser write its cookies to disk, and asks what it is doing.
	SaveState struct {
		Lease   ID
		Surface SurfaceRecord
	}
	// Park disconnects a lease's CDP clients from its browser, and keeps its addresses. It must be done before the next
	// effect begins.
	Park struct {
		Lease ID
		Why   string
	}
)

func (SaveState) isEffect() {}
func (Park) isEffect()      {}

// StateSaved answers SaveState.
type StateSaved struct {
	Lease       ID
	Surface     SurfaceID
	Tabs        []string // the addresses that are open
	Downloading bool
	Err         error
}

// parking is the state of an on-demand lease that has a browser.
type parking struct {
	quietSince time.Time
	quiet      alarm // fires when the browser has been quiet for ParkAfter, and again at the idle TTL
	rested     bool  // the browser has been quiet for ParkAfter
	save       alarm
	saving     bool // a SaveState is in flight
	// leaving means that the browser will be parked when that SaveState is answered.
	leaving bool
}

// restedLeases indexes the leases whose browser has been quiet for ParkAfter, so that no step has to scan them.
type restedLeases struct {
	forRoom sorted[*lease] // parking one of these would make room for another browser
	due     sorted[*lease] // these have reached the idle TTL or hold a wanted profile, and have no SaveState in flight
	capped  sorted[*user]  // these users would have to park a browser of their own to get another
}

// Before puts the lease whose browser has been quiet for longer first.
func (l *lease) Before(other *lease) bool {
	if !l.quietSince.Equal(other.quietSince) {
		return l.quietSince.Before(other.quietSince)
	}
	return l.ID < other.ID
}

// noteBrowserUse is called when a use of a lease's browser begins or ends.
func (m *Machine) noteBrowserUse(l *lease) {
	if l.OnDemand == nil || l.surface == nil || l.state == leaseRevoked {
		return
	}
	m.restartQuiet(l)
	if !l.save.isSet() {
		m.planSave(l)
	}
}

func (m *Machine) planSave(l *lease) {
	m.alarms.set(&l.save, m.now.Add(saveDelay), func() {
		if l.saving {
			m.planSave(l)
		} else {
			m.saveState(l)
		}
	})
}

func (m *Machine) saveState(l *lease) {
	l.saving = true
	m.reindexRested(l)
	m.emit(SaveState{Lease: l.ID, Surface: l.surface.SurfaceRecord})
}

func (m *Machine) restartQuiet(l *lease) {
	m.endQuiet(l)
	if l.quietSince = m.now; l.browserUses > 0 {
		return
	} else if l.AwakeUntil.After(m.now) {
		l.quietSince = l.AwakeUntil
	}
	m.alarms.set(&l.quiet, l.quietSince.Add(min(m.cfg.ParkAfter, m.cfg.IdleTTL)), func() {
		l.rested = true
		m.reindexRested(l)
		m.alarms.set(&l.quiet, l.quietSince.Add(m.cfg.IdleTTL), func() { m.reindexRested(l) })
	})
}

// endQuiet calls off any parking. It must come before a change to quietSince, which orders the indexes.
func (m *Machine) endQuiet(l *lease) {
	if l.rested {
		l.rested, l.leaving = false, false
		m.reindexRested(l)
	}
	m.alarms.clear(&l.quiet)
}

// stopParking forgets what was planned for a lease's browser.
func (m *Machine) stopParking(l *lease) {
	m.endQuiet(l)
	m.alarms.clear(&l.save)
	l.parking = parking{}
}

func (m *Machine) reindexRested(l *lease) {
	m.rested.forRoom.set(l, l.couldMakeRoom())
	m.rested.due.set(l, m.dueForParking(l))
	if u := m.users[l.User]; u != nil {
		u.rested.set(l, l.couldMakeRoom())
		m.reindexUser(u)
	}
}

// couldMakeRoom is false for a retained browser, which keeps running when its lease is parked.
func (l *lease) couldMakeRoom() bool {
	return l.rested && l.surface != nil && !l.surface.policy().pinned
}

func (m *Machine) dueForParking(l *lease) bool {
	return l.rested && !l.saving && (m.now.Sub(l.quietSince) >= m.cfg.IdleTTL || m.profileWanted(l))
}

// parkQuiet begins to park the browsers that are due. To make room it parks one at a time, starting with the one that
// has been quiet for longest, so that it never parks more than the queue needs.
func (m *Machine) parkQuiet() {
	for _, l := range m.rested.due.list() {
		m.beginParking(l)
	}
	if l := m.rested.forRoom.first(); l != nil && !l.saving && m.capacityWanted() {
		m.beginParking(l)
	}
	for _, u := range m.rested.capped.list() {
		if l := u.rested.first(); !l.saving && m.capWanted(u) {
			m.beginParking(l)
		}
	}
}

func (m *Machine) beginParking(l *lease) {
	l.leaving = true
	m.saveState(l)
}

func (m *Machine) profileWanted(l *lease) bool {
	return slices.ContainsFunc(m.profiles[l.Profile].lanes[:], func(waiting lane) bool { return waiting.requests.len() > 0 })
}

// capacityWanted reports whether a queued request lacks only room for a browser, and no other stop can make that room.
func (m *Machine) capacityWanted() bool {
	if m.awaitsWaiters() || m.netCapacity() > 0 || m.pool.unused.len() > 0 {
		return false
	}
	heads := &m.queue.heads
	return heads[gateCapacity].len() > 0 || heads[gateCapacity|gateSlot].len() > 0 && m.unreservedSlots() > 0
}

// capWanted reports whether a request of the user is held back by the user's cap, and has whatever else it needs.
func (m *Machine) capWanted(u *user) bool {
	return !m.awaitsWaiters() && u.couldParkForItself() && (u.fronts[gateCapacity].len() > 0 || m.unreservedSlots() > 0)
}

func (e StateSaved) apply(m *Machine) {
	l := m.leases[e.Lease]
	if l == nil || !l.saving || l.Surface != e.Surface {
		return
	}
	leaving, quiet := l.leaving, m.now.Sub(l.quietSince)
	l.saving, l.leaving = false, false
	m.reindexRested(l)
	if e.Err == nil && !slices.Equal(l.Tabs, e.Tabs) {
		l.Tabs = e.Tabs
		m.keepersChanged(l)
	}
	switch {
	case e.Downloading:
		m.restartQuiet(l)
	case !leaving || m.outage != nil:
	case quiet >= m.cfg.IdleTTL:
		m.park(l, ReasonIdleTTL, wording.Quiet(quiet, false))
	case m.profileWanted(l), l.couldMakeRoom() && (m.capacityWanted() || m.capWanted(m.users[l.User])): // the request may have been served or withdrawn meanwhile
		m.park(l, ReasonPressure, wording.Quiet(quiet, true))
	}
}

// park takes away an on-demand lease's browser and profile, and stops the browser if it has not already gone.
func (m *Machine) park(l *lease, reason, why string) {
	message := text.Safe(l.words().Parked(why))
	m.emit(Park{Lease: l.ID, Why: message})
	m.emit(EndViewers{Subject: Subject{Lease: l.ID}, Why: message, BrowserOnly: true})
	m.announceLease(l, protocol.EventParked, reason, message)
	m.stopParking(l)
	switch s := l.surface; {
	case s == nil:
	case s.policy().pinned: // an earlier holder of the profile retained it
		m.unbind(s)
		m.returnSurface(s, true)
	default:
		m.unbind(s)
		m.beginStop(s, reason)
	}
	m.setHolder(l.Profile, nil)
	l.Surface, l.Profile = "", ""
	m.keepersChanged(l)
}
