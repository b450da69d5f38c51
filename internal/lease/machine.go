// Package lease holds every rule about who gets what and when, as a pure state
// machine: an event and the time go in, writes and effects come out. It does no
// I/O, reads no clock and starts no goroutine, so any race is a short text
// scenario in testdata.
package lease

import (
	"fmt"
	"time"

	"github.com/offstage-dev/offstage/internal/text"
	"github.com/offstage-dev/offstage/protocol"
)

// Limits that keep one client from exhausting the broker.
const (
	MaxWaiters = 20_000
	MaxHolds   = 1024 // to a lease
	MaxPorts   = 256  // to a lease

	maxQueuedText = 16 << 20 // bytes of waiters' tags
	maxHistory    = 1024     // ended leases whose reason is remembered
)

// Config is fixed for a Machine's life.
type Config struct {
	Max    int    // slots
	Prefix string // of desktops' names
	// FirstPort and LastPort bound the ports to lease. Both are 0 for none.
	FirstPort, LastPort int
	// Spares is how many desktops, and throwaways of each mode, to keep ready.
	Spares int
	// Scrubs says that a clean desktop stays clean. Where it does not, each is
	// checked again as it is handed out, and none is made ahead of demand.
	Scrubs bool

	Browsers      int // the cap on surfaces
	IdleTTL       time.Duration
	SweepInterval time.Duration
	WaitTimeout   time.Duration // for a browser, unless the request has its own
	StartTimeout  time.Duration
	// Allocator tells this broker's allocator from any other, as the flags that choose it.
	Allocator string
	// Fixed says that there is one browser, and that it is not ours. It serves
	// each request in turn, whatever the profile or mode, and is tidied between
	// them. StopSurface comes only when it has failed, or at an operator's word,
	// and must let go of it and leave it running.
	Fixed bool
	// BrowsersOnly refuses slots and holds, which a successor on another machine could not take over.
	BrowsersOnly bool
}

// Slots is how many there are to lend.
func (c Config) Slots() int {
	if c.BrowsersOnly {
		return 0
	}
	return c.Max
}

// Output is the work that one step leaves to its caller.
type Output struct {
	// Writes are to be stored in order. An effect that must not overtake them,
	// or those of an earlier step, says so.
	Writes []Write
	// Effects are to be begun in order.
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

	queue     queue
	leases    map[ID]*lease
	tickets   map[Ticket]*asker // requests that are queued or starting
	keys      map[string]*asker
	conns     map[ConnID]*claims
	processes map[Process][]*lease
	shims     map[int]Process // by pid
	leaseIDs  sequence
	history   history
	bars      bars

	slots       []*slot // slot n is at n-1; restored leases can make it longer than Max
	ports       map[int]bool
	spareSpec   *Spec // what the last desktop was asked to be; nil while there is no demand
	lastCDPPort int
	// Leases are given those ports in turn, but need not report them in turn.
	turns, lastTurn uint64

	pool       pool
	profiles   map[string]*profile
	retained   int // profiles that are, or are asked to be
	surfaceIDs sequence
	demand     demand
	sweep      sweep

	outage   *protocol.Error
	grace    alarm // of that outage
	stopping bool
	stoppers []Ticket
}

// New returns an empty machine. Its first event should be Restore.
func New(cfg Config) *Machine {
	if cfg.Fixed {
		cfg.Browsers = 1
	}
	m := &Machine{
		cfg:        cfg,
		leases:     map[ID]*lease{},
		tickets:    map[Ticket]*asker{},
		keys:       map[string]*asker{},
		conns:      map[ConnID]*claims{},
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
	m.alarms.ringDue(now)
	event.apply(m)
	if m.stopping {
		m.finishStopping()
	} else if m.outage == nil {
		m.stopIdle()
		m.schedule()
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

// announce tells the log and the watchers. Audience is the connections whose own business it is.
func (m *Machine) announce(event protocol.Event, audience []ConnID, format string, args ...any) {
	event.Time = m.now
	event.Message = text.Safe(fmt.Sprintf(format, args...))
	m.emit(Notice{Event: event, Audience: audience})
}

func (m *Machine) problem(format string, args ...any) {
	m.announce(protocol.Event{Event: protocol.EventProblem}, nil, format, args...)
}

// sequence hands out ids that are never reused. They are stored a block ahead,
// so that most cost no write; a restart skips the rest of the block.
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
