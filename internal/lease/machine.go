// Package lease holds every rule about who gets what and when, as a pure state machine: an event and the time go
// in, and writes and effects come out. It does no I/O, reads no clock and starts no goroutine, so any race can
// be written as a short text scenario in testdata.
//
// Start with states.go, which has the states of leases, desktops and browsers, and policy.go, which says what happens
// to each kind of browser between leases. The text of messages is in package wording.
//
// The package uses these terms:
//
//   - A keeper is a connection, a process or a TTL. A lease lasts until its last keeper has gone.
//   - A surface is a browser. Capacity is the number of browsers that may exist at one time.
//   - A throwaway is a browser without a profile of its own. It serves one lease.
//   - A spare is a desktop or a throwaway that is started ahead of demand.
//   - A retained browser keeps running, with its tabs, between leases.
//   - A parked lease is an on-demand lease that has no browser at the moment.
//   - A private profile holds the data of an on-demand lease that asked for no profile, or for a copy of one.
//   - An open lease has no command of its own.
//   - An orphan is a browser that the allocator lists but the machine has no record of.
//   - The owner is the user who runs the broker. A member is a named user who is not an admin.
//   - A desktop is dirty if windows remain on it after its lease has ended.
package lease

import (
	"time"

	"github.com/offstage-dev/offstage/internal/browser/spec"
	"github.com/offstage-dev/offstage/protocol"
)

// Limits that keep one client from exhausting the broker.
const (
	MaxWaiters = 20_000
	MaxHolds   = 1024 // per lease
	MaxPorts   = 256  // per lease

	// assuredWaiters is how many waiters each user may have however full the queue is, so that one user cannot shut the
	// others out.
	assuredWaiters = 32

	maxQueuedText = 16 << 20 // bytes of waiters' tags
	maxSpareSpecs = 16       // browser specifications for which spares are kept
	maxHistory    = 1024     // ended leases whose reason is remembered
)

// Config is fixed for a Machine's life.
type Config struct {
	Max    int    // the number of slots
	Prefix string // the prefix of desktops' names
	// FirstPort and LastPort bound the ports to lease. Both are 0 for none.
	FirstPort, LastPort int
	// Spares is how many desktops, and throwaways of each specification, to keep ready.
	Spares int
	// Scrubs means that a clean desktop stays clean. If it is false, each desktop is prepared again when it is
	// handed out, and none is created ahead of demand.
	Scrubs bool
	// FixedDPI means that a desktop's resolution cannot be chosen.
	FixedDPI bool

	Browsers      int // the maximum number of browsers
	IdleTTL       time.Duration
	SweepInterval time.Duration
	WaitTimeout   time.Duration // limits a wait for a browser, unless the request sets its own limit
	StartTimeout  time.Duration
	// ParkAfter is how long an on-demand lease's browser must be quiet before it is parked for a waiter.
	ParkAfter time.Duration
	// ErasesProfiles means that the allocator can carry out EraseProfile.
	ErasesProfiles bool
	// Catalog says which browsers can be asked for.
	Catalog spec.Catalog
	// Allocator identifies this broker's allocator. It holds the command-line flags that select it.
	Allocator string
	// Fixed means that there is a single browser, which the broker did not start. It serves each request in turn,
	// whatever the profile or mode, and is tidied between them. StopSurface is emitted only when the browser has
	// failed or an operator asks, and must disconnect from the browser and leave it running.
	Fixed bool
	// BrowsersOnly refuses slots and holds, which a successor on another machine could not take over.
	BrowsersOnly bool
	// TrustMembers lets members have browsers that can reach the broker's files and other users' browsers.
	TrustMembers bool
}

// Slots returns the number of slots that can be lent.
func (c Config) Slots() int {
	if c.BrowsersOnly {
		return 0
	}
	return c.Max
}

// Output is the work that one step leaves to its caller.
type Output struct {
	// Writes must be stored in order. If an effect must wait for these writes, or for those of an earlier step, its
	// documentation says so.
	Writes []Write
	// Effects must be started in order.
	Effects []Effect
	// Wake is when the machine next needs a Tick, or zero if it needs none.
	Wake time.Time
}

// Machine is the broker's state. It is not safe for concurrent use.
type Machine struct {
	cfg    Config
	now    time.Time
	out    Output
	alarms alarms
	caller Caller // whose event is being applied

	users     map[string]*user
	queue     queue
	leases    map[ID]*lease
	tickets   map[Ticket]*request // requests that are queued or starting
	keys      map[string]*request
	names     map[string]*request
	conns     map[ConnID]*connState
	processes map[Process][]*lease
	shims     map[int]Process // by pid
	leaseIDs  sequence
	history   history
	bars      bars
	asks      []*ask // oldest first

	slots       []*slot // slot n is at n-1; restored leases can make it longer than Max
	ports       map[int]bool
	stable      stablePorts
	spareSpec   *Spec // the spec of the last desktop that was lent; nil while there is no demand
	sparePause  alarm // no spare desktop is made while it is set
	lastCDPPort int
	// CDP ports are assigned in the order of the Open effects, but the results may arrive in any order. openCount
	// numbers the effects, and lastOpenSeq is the number of the one that set lastCDPPort.
	openCount, lastOpenSeq uint64

	pool       pool
	profiles   map[string]*profile
	retained   int // the number of profiles that are retained, or that a request asks to retain
	surfaceIDs sequence
	demand     demand
	sweep      sweep
	rested     restedLeases

	outage          *protocol.Error
	grace           alarm // fires outageGrace after the outage began
	stopping        bool
	shutdownWaiters []Ticket
	bug             error // the last transition that was not allowed
}

// New returns an empty machine. Its first event should be Restore.
func New(cfg Config) *Machine {
	if cfg.Fixed {
		cfg.Browsers = 1
	}
	m := &Machine{
		cfg:        cfg,
		users:      map[string]*user{"": {}},
		leases:     map[ID]*lease{},
		tickets:    map[Ticket]*request{},
		keys:       map[string]*request{},
		names:      map[string]*request{},
		conns:      map[ConnID]*connState{},
		processes:  map[Process][]*lease{},
		ports:      map[int]bool{},
		shims:      map[int]Process{},
		pool:       pool{byID: map[SurfaceID]*surface{}},
		profiles:   map[string]*profile{},
		leaseIDs:   sequence{name: counterLease},
		surfaceIDs: sequence{name: counterSurface},
	}
	m.slotAt(cfg.Max)
	return m
}

// Step applies one event. Time must not run backwards from step to step.
func (m *Machine) Step(now time.Time, event Event) Output {
	m.now, m.out = now, Output{}
	// Deadlines come first, so that nothing overdue is served or renewed.
	m.alarms.fireDue(now)
	event.apply(m)
	if m.stopping {
		m.finishStopping()
	} else if m.outage == nil {
		m.stopIdle()
		m.schedule()
		m.parkQuiet()
		m.makeSpareDesktops()
		m.makeSpareBrowsers()
	}
	m.planSweep()
	m.out.Wake = m.alarms.next()
	return m.out
}

func (Tick) apply(*Machine) {}

func (m *Machine) emit(effect Effect) { m.out.Effects = append(m.out.Effects, effect) }

func (m *Machine) write(w Write) { m.out.Writes = append(m.out.Writes, w) }

func (m *Machine) answer(err *protocol.Error, tickets ...Ticket) {
	for _, ticket := range tickets {
		m.emit(Reply{Ticket: ticket, Err: err})
	}
}

// sequence generates ids that are never reused. It reserves them in the store a block at a time, so that most
// ids need no write. A restart skips the rest of the block.
type sequence struct {
	name           string
	last, reserved int64
}

const idBlock = 100

func (s *sequence) next(m *Machine) int64 {
	if s.last++; s.last > s.reserved {
		s.reserved += idBlock
		m.write(SetCounter{Name: s.name, Value: s.reserved})
	}
	return s.last
}

func (s *sequence) restore(counters map[string]int64) {
	s.last, s.reserved = counters[s.name], counters[s.name]
}
