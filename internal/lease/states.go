package lease

import (
	"fmt"
	"slices"

	"github.com/offstage-dev/offstage/protocol"
)

// This file lists the states of leases, desktops and browsers, and every transition that is allowed between
// them. A state changes only through move, which checks the transition against these tables.

// transitions maps each state to the states that may follow it.
type transitions[S ~string] map[S][]S

type leaseState string

const (
	leaseNew       leaseState = ""
	leaseProbing   leaseState = "probing"   // its ports are being tested
	leasePreparing leaseState = "preparing" // it waits for its desktop and its browser
	leaseOpening   leaseState = "opening"   // its folder and CDP addresses are being created
	leaseOpened    leaseState = "opened"    // it is granted as soon as its desktop and browser are still, or again, ready
	leaseGranted   leaseState = "granted"
	leaseSuspended leaseState = "suspended" // its CDP clients are kept out during an outage
	leaseRevoked   leaseState = "revoked"   // it was taken back, but a process tree that we started still uses it
	leaseEnded     leaseState = "ended"
)

var leaseTransitions = transitions[leaseState]{
	leaseNew:       {leaseProbing, leasePreparing /* or, if it is restored: */, leaseGranted, leaseRevoked},
	leaseProbing:   {leaseProbing, leasePreparing, leaseEnded},
	leasePreparing: {leaseOpening, leaseEnded},
	leaseOpening:   {leaseOpened, leaseEnded},
	leaseOpened:    {leaseGranted, leaseEnded},
	leaseGranted:   {leaseSuspended, leaseRevoked, leaseEnded},
	leaseSuspended: {leaseGranted, leaseRevoked, leaseEnded},
	leaseRevoked:   {leaseEnded},
}

// live reports whether the lease has been granted and has not ended.
func (l *lease) live() bool {
	return l.state == leaseGranted || l.state == leaseSuspended || l.state == leaseRevoked
}

// desktopState is the state of a slot, which is that of its desktop. Whether a lease has the slot is separate,
// because a lease may have a slot without using its desktop.
type desktopState string

const (
	desktopAbsent    desktopState = ""
	desktopPreparing desktopState = "preparing" // it is being created or scrubbed
	desktopStarting  desktopState = "starting"  // it is not ready, and is about to be lent to a request that allows that
	desktopClean     desktopState = "clean"
	desktopChecking  desktopState = "checking" // it is being tested before it is lent
	desktopUsed      desktopState = "used"     // a live lease has it
	desktopForcing   desktopState = "forcing"  // its remaining programs are being disconnected, and then it is scrubbed
	desktopDirty     desktopState = "dirty"    // windows remain on it
	desktopClearing  desktopState = "clearing" // it is dirty, and its windows are being removed
	desktopStopping  desktopState = "stopping" // it went unused for the idle TTL
)

var desktopTransitions = transitions[desktopState]{
	desktopAbsent:    {desktopPreparing /* or, if its lease is restored: */, desktopUsed},
	desktopPreparing: {desktopClean, desktopStarting, desktopDirty, desktopPreparing, desktopAbsent},
	desktopStarting:  {desktopUsed, desktopChecking, desktopPreparing},
	desktopClean:     {desktopChecking, desktopUsed, desktopPreparing, desktopStopping},
	desktopChecking:  {desktopClean, desktopPreparing},
	desktopUsed:      {desktopPreparing, desktopForcing, desktopAbsent},
	desktopForcing:   {desktopClean, desktopDirty, desktopPreparing, desktopAbsent},
	desktopDirty:     {desktopClearing, desktopPreparing},
	desktopClearing:  {desktopPreparing},
	desktopStopping:  {desktopAbsent},
}

// busy reports whether the desktop is waiting for the result of an effect that may leave it ready to lend.
func (s *slot) busy() bool {
	return s.state == desktopPreparing || s.state == desktopChecking || s.state == desktopForcing || s.state == desktopStopping
}

// dirty reports whether the desktop is known to have windows that no lease accounts for.
func (s *slot) dirty() bool { return s.state == desktopDirty || s.state == desktopClearing }

type browserState string

const (
	browserNew        browserState = ""
	browserStarting   browserState = "starting"
	browserUnwanted   browserState = "unwanted" // it is starting, and a request will reclaim it once it has started
	browserReady      browserState = "ready"    // it is idle, or a starting lease has taken it
	browserChecking   browserState = "checking" // it is being tested before it is lent
	browserLeased     browserState = "leased"
	browserResetting  browserState = "resetting" // the last holder's tabs are being closed
	browserStopping   browserState = "stopping"
	browserStopFailed browserState = "stop-failed" // the stop will be tried again
	browserGone       browserState = "gone"
)

// A restored browser begins in the state that was stored. Any browser that has started can go straight to
// browserGone, if its allocator no longer lists it.
var browserTransitions = transitions[browserState]{
	browserNew:        {browserStarting /* or, if it is an orphan: */, browserStopping},
	browserStarting:   {browserReady, browserUnwanted, browserStopping},
	browserUnwanted:   {browserReady, browserStopping},
	browserReady:      {browserChecking, browserLeased, browserResetting, browserStopping, browserGone},
	browserChecking:   {browserReady, browserStopping, browserGone},
	browserLeased:     {browserReady, browserStopping, browserGone},
	browserResetting:  {browserReady, browserStopping, browserGone},
	browserStopping:   {browserStopFailed, browserGone},
	browserStopFailed: {browserStopFailed, browserGone},
}

// published returns the coarser state that is stored, and shown to clients.
func (state browserState) published() string {
	switch state {
	case browserStarting, browserUnwanted:
		return protocol.SurfaceStarting
	case browserReady, browserChecking, browserResetting:
		return protocol.SurfaceReady
	case browserStopping, browserStopFailed, browserGone:
		return protocol.SurfaceStopping
	default:
		return string(state)
	}
}

func (s *surface) starting() bool { return s.State == protocol.SurfaceStarting }
func (s *surface) stopping() bool { return s.State == protocol.SurfaceStopping }
func (s *surface) idle() bool     { return s.State == protocol.SurfaceReady && s.lease == nil }

// leaving reports whether the browser is stopping, or will be stopped as soon as it has started.
func (s *surface) leaving() bool { return s.stopping() || s.state == browserUnwanted }

// move changes a state. A transition that is not allowed is a bug, but a crash would harm every other lease, so
// it is only reported: in the log, and by CheckIndexes.
func move[S ~string](m *Machine, allowed transitions[S], state *S, to S) {
	if !slices.Contains(allowed[*state], to) {
		m.bug = fmt.Errorf("bug: a %T went from %q to %q", to, *state, to)
		m.problem(m.bug.Error())
	}
	*state = to
}

func (m *Machine) moveLease(l *lease, to leaseState) { move(m, leaseTransitions, &l.state, to) }

// moveDesktop changes a desktop's state, which ends its idle TTL and any doubt about the last effect's result.
func (m *Machine) moveDesktop(s *slot, to desktopState) {
	move(m, desktopTransitions, &s.state, to)
	s.lost, s.since = false, m.now
	m.alarms.clear(&s.idle)
}

// moveBrowser changes a browser's state and reindexes the browser. If the published state changes, it is stored
// and announced, and the last one's deadline no longer applies.
func (m *Machine) moveBrowser(s *surface, to browserState) {
	move(m, browserTransitions, &s.state, to)
	before := s.State
	s.State = to.published()
	m.reindex(s)
	if before == protocol.SurfaceReady && s.State != before {
		m.endViewers(Subject{Surface: s.ID}, s.words().Changed(s.State, s.Reason))
	}
	if s.State != before && to != browserGone { // forget stores and announces that a browser has gone
		m.alarms.clear(&s.alarm)
		m.write(PutSurface{Surface: s.SurfaceRecord})
		m.announceSurface(s, s.State)
	}
}
