package sim

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/offstage-dev/offstage/internal/lease"
)

// broker holds the state that is lost in a crash. It handles effects and writes as internal/broker does.
type broker struct {
	machine *lease.Machine
	wake    time.Time
	tickets map[lease.Ticket]func(lease.Reply)
	conns   map[lease.ConnID]bool
	watched map[int]bool
	runners map[lease.ConnID]int  // the pid behind each runner's connection
	exitOn  map[lease.Ticket]bool // the tickets of Shutdown events
	// launching holds the browser starts that are waiting for the store. emptying holds the desktops with an
	// AwaitEmpty in flight.
	launching  map[lease.SurfaceID]bool
	emptying   map[string]bool
	connecting map[lease.Ticket]lease.ID // the tickets of Connect events
	unerased   map[folder]bool           // the profiles that a fault has left for the next broker

	unstored   []lease.Write
	onStored   []func(error)
	committing bool
	outage     bool // the last commit to a shared store failed
}

func (s *sim) load() lease.Stored {
	stored, err := s.store.Load(context.Background())
	must(err == nil, "the store loads", err)
	return stored
}

func (s *sim) boot() {
	b := &broker{
		machine: lease.New(s.plan.rules), tickets: map[lease.Ticket]func(lease.Reply){}, conns: map[lease.ConnID]bool{},
		watched: map[int]bool{}, launching: map[lease.SurfaceID]bool{}, emptying: map[string]bool{},
		runners: map[lease.ConnID]int{}, exitOn: map[lease.Ticket]bool{}, connecting: map[lease.Ticket]lease.ID{}, unerased: map[folder]bool{},
	}
	restore := lease.Restore{Stored: s.load()}
	for _, l := range restore.Leases {
		for _, h := range l.Survivors() {
			if _, alive := s.world.processes[h.PID]; alive {
				b.watched[h.PID] = true
				restore.Alive = append(restore.Alive, h.Process)
			}
		}
	}
	for _, name := range keys(s.world.desktops) {
		restore.Desktops = append(restore.Desktops, lease.FoundDesktop{Name: name, Spec: s.world.desktops[name].spec})
	}
	s.broker = b
	s.check.newBroker(s.plan.rules)
	s.rejoinRunners()
	s.step(restore)
}

// crash discards everything that the broker had not yet done or stored. The next broker may have other settings.
func (s *sim) crash() {
	s.log("the broker is gone")
	s.broker = nil
	if s.chance(0.2) && !s.plan.rules.Fixed {
		s.plan.rules.Max, s.plan.rules.Browsers = 1+s.IntN(4), 1+s.IntN(4)
	}
	if s.plan.rules.FirstPort != 0 && s.chance(0.2) {
		s.plan.rules.LastPort = firstPort + s.IntN(8)
	}
	if s.plan.team && s.chance(0.1) {
		s.plan.rules.TrustMembers = !s.plan.rules.TrustMembers
	}
	if s.chance(s.plan.lie) {
		s.leaveOrphan()
	}
	if name, ok := someKey(s, s.world.desktops); ok && s.chance(s.plan.fail) {
		delete(s.world.desktops, name) // it dies while no broker can notice
	}
	// A restart takes some time. Otherwise two brokers would give out the same places in the queue, which follow the clock.
	s.after(max(s.span(2*s.plan.gap), s.storeBack.Sub(s.now), time.Millisecond), s.boot)
}

// later is like after, but f does not run if the broker has crashed by then.
func (s *sim) later(d time.Duration, f func()) {
	b := s.broker
	s.after(d, func() {
		if s.broker == b {
			f()
		}
	})
}

func (s *sim) delay() time.Duration {
	if s.chance(s.plan.slow) {
		return s.span(10 * time.Second)
	}
	return s.span(s.plan.latency)
}

// background does an effect's work after a delay, and reports the result after a second delay, by which time it
// may be stale.
func (s *sim) background(work func(fault error) lease.Event) {
	s.later(s.delay(), func() {
		var fault error
		if s.chance(s.plan.fail) {
			fault = errFault
		}
		s.report(work(fault))
	})
}

func (s *sim) report(event lease.Event) { s.later(s.delay(), func() { s.step(event) }) }

// step sends an event to the machine, unless no broker is running.
func (s *sim) step(event lease.Event) {
	b, event := s.broker, s.onBehalf(event)
	for b != nil && s.broker == b && s.check.needsTickBefore(event, s.now) {
		s.step(lease.Tick{})
	}
	if b == nil || s.broker != b {
		return
	}
	s.steps++
	must(s.steps < maxSteps, "the machine comes to rest")
	s.logValue("", event)
	out := b.machine.Step(s.now, event)
	for _, effect := range out.Effects {
		s.logValue("    ", effect)
	}
	broken := b.machine.CheckIndexes()
	must(broken == nil, "the indexes match the records", broken)
	s.check.step(s.now, event, out, b.machine.View(lease.Caller{}).Status)

	b.unstored = append(b.unstored, out.Writes...)
	s.commit()
	s.setTimer(out.Wake)
	for _, effect := range out.Effects {
		if s.chance(s.plan.crash) {
			s.crash()
		}
		if s.broker != b {
			return
		}
		s.perform(effect)
	}
}

func (s *sim) logValue(indent string, value any) {
	if s.trace == nil {
		return
	}
	if as, ok := value.(lease.As); ok {
		s.logValue(fmt.Sprintf("%T %q: ", as, as.Caller.Name), as.Event)
		return
	}
	if notice, ok := value.(lease.Notice); ok {
		s.log("%s%T %s", indent, notice, notice.Event.Message)
		return
	}
	text, _ := json.Marshal(value) // unlike %v, JSON follows pointers
	s.log("%s%T %s", indent, value, text)
}

// setTimer schedules the next Tick. The timer is sometimes late, so that another event finds a deadline overdue.
func (s *sim) setTimer(wake time.Time) {
	b := s.broker
	if wake.Equal(b.wake) {
		return
	}
	if b.wake = wake; wake.IsZero() {
		return
	}
	d := max(0, wake.Sub(s.now))
	if s.chance(s.plan.stall) {
		d += s.span(3 * time.Second)
	}
	s.later(d, func() {
		if b.wake.Equal(wake) {
			b.wake = time.Time{}
			s.step(lease.Tick{})
		}
	})
}

// ticket returns a new ticket. If its reply is a success and reaches the client, the reply is passed to then.
func (s *sim) ticket(then func(lease.Reply)) lease.Ticket {
	ticket := lease.Ticket(s.newID())
	s.broker.tickets[ticket] = then
	s.check.asked(ticket)
	return ticket
}

func (s *sim) reply(r lease.Reply) {
	then, exit := s.broker.tickets[r.Ticket], s.broker.exitOn[r.Ticket]
	delete(s.broker.tickets, r.Ticket)
	if id, ok := s.broker.connecting[r.Ticket]; ok {
		s.endUseLater(lease.Use{Lease: id, Browser: true})
	}
	send := func(storeErr error) {
		switch {
		case storeErr != nil && r.Granted:
			s.later(0, func() { s.step(lease.End{Ticket: s.ticket(nil), Lease: r.Lease.ID}) })
		case storeErr == nil && (r.Err == nil || exit) && then != nil:
			must(!r.Granted || !s.storeIsDown(), "outage: no client is told of a grant", r.Ticket)
			then(r)
		}
	}
	if r.Durable {
		s.onceStored(send)
	} else {
		send(nil)
	}
}

// shutDown stops the broker as offstaged does: with a last commit, once the machine has answered, even if
// the answer is an error.
func (s *sim) shutDown() {
	ticket := s.ticket(func(lease.Reply) {
		s.onceStored(func(error) {
			if s.settling {
				s.broker = nil
			} else {
				s.crash()
			}
		})
	})
	s.broker.exitOn[ticket] = true
	s.step(lease.Shutdown{Ticket: ticket})
}
