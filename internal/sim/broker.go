package sim

import (
	"context"
	"encoding/json"
	"time"

	"github.com/offstage-dev/offstage/internal/lease"
)

// broker is what a crash takes with it. It treats effects and writes as internal/broker does.
type broker struct {
	machine *lease.Machine
	wake    time.Time
	tickets map[lease.Ticket]func(lease.Reply)
	conns   map[lease.ConnID]bool
	watched map[int]bool
	// launching has the starts that wait for the store, and emptying the desktops that are watched.
	launching map[lease.SurfaceID]bool
	emptying  map[string]bool

	unstored   []lease.Write
	onStored   []func(error)
	committing bool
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
	}
	restore := lease.Restore{Stored: s.load()}
	for _, l := range restore.Leases {
		for _, h := range l.Holds {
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
	s.step(restore)
}

// crash loses all that the broker had not done or stored. The next may have other settings.
func (s *sim) crash() {
	s.log("the broker is gone")
	s.broker = nil
	if s.chance(0.2) && !s.plan.rules.Fixed {
		s.plan.rules.Max, s.plan.rules.Browsers = 1+s.IntN(4), 1+s.IntN(4)
	}
	if s.chance(s.plan.lie) {
		s.leaveOrphan()
	}
	s.after(s.span(2*s.plan.gap), s.boot)
}

// later is after, for work that dies with the broker.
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

// background does an effect's work after one delay, and reports it after another, when it may be stale.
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

// step feeds the machine an event, unless there is no broker to take it.
func (s *sim) step(event lease.Event) {
	b := s.broker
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
	s.check.step(s.now, event, out, b.machine.View().Status)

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
	if notice, ok := value.(lease.Notice); ok {
		s.log("%s* %s", indent, notice.Event.Message)
		return
	}
	text, _ := json.Marshal(value) // which follows pointers
	s.log("%s%T %s", indent, value, text)
}

// setTimer may stall, so that another event finds something overdue.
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

// commit stores what has gathered. What fails is kept, and tried again.
func (s *sim) commit() {
	b := s.broker
	if b.committing || len(b.unstored)+len(b.onStored) == 0 {
		return
	}
	b.committing = true
	writes, waiters := b.unstored, b.onStored
	b.onStored = nil
	s.later(s.span(s.plan.latency), func() {
		err := errFault
		if !s.chance(s.plan.storeError) {
			err = s.store.Commit(context.Background(), writes)
			must(err == nil, "the store commits", err)
			b.unstored = b.unstored[len(writes):]
		}
		s.log("%d writes are stored: %t", len(writes), err == nil)
		if s.chance(s.plan.crash) {
			s.crash()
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

// onceStored calls then when every write so far is stored, or has failed to be.
func (s *sim) onceStored(then func(error)) {
	if b := s.broker; len(b.unstored) > 0 {
		b.onStored = append(b.onStored, then)
	} else {
		then(nil)
	}
}

// ticket makes one whose reply, if it is a success and reaches the client, goes to then.
func (s *sim) ticket(then func(lease.Reply)) lease.Ticket {
	ticket := lease.Ticket(s.newID())
	s.broker.tickets[ticket] = then
	s.check.asked(ticket)
	return ticket
}

func (s *sim) reply(r lease.Reply) {
	then := s.broker.tickets[r.Ticket]
	delete(s.broker.tickets, r.Ticket)
	send := func(storeErr error) {
		switch {
		case storeErr != nil && r.Granted:
			s.later(0, func() { s.step(lease.End{Ticket: s.ticket(nil), Lease: r.Lease.ID}) })
		case storeErr == nil && r.Err == nil && then != nil:
			then(r)
		}
	}
	if r.Durable {
		s.onceStored(send)
	} else {
		send(nil)
	}
}

// shutDown stops the broker as offstaged does: with a last commit, once the machine has answered.
func (s *sim) shutDown() {
	s.step(lease.Shutdown{Ticket: s.ticket(func(lease.Reply) {
		s.onceStored(func(error) {
			if s.settling {
				s.broker = nil
			} else {
				s.crash()
			}
		})
	})})
}
