package sim

import (
	"fmt"
	"time"

	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/protocol"
)

// actions are what clients, operators and bad luck do. A seed multiplies each weight by least, 1 or 2.
var actions = []struct {
	weight, least int
	do            func(*sim)
}{
	{30, 1, (*sim).acquire},
	{14, 1, (*sim).release},
	{6, 0, (*sim).hold},
	{6, 1, (*sim).exitSome},
	{5, 0, (*sim).disconnect},
	{4, 0, (*sim).cancel},
	{2, 0, (*sim).renew},
	{1, 0, (*sim).attach},
	{2, 0, (*sim).end},
	{1, 0, (*sim).endSlot},
	{1, 0, (*sim).endSurface},
	{1, 0, (*sim).killBrowser},
	{1, 0, (*sim).killDesktop},
	{1, 0, (*sim).restart},
}

func (s *sim) act() {
	total := 0
	for _, weight := range s.plan.weights {
		total += weight
	}
	n := s.IntN(total)
	for i, weight := range s.plan.weights {
		if n -= weight; n < 0 {
			actions[i].do(s)
			return
		}
	}
}

func (s *sim) someProfile() string { return fmt.Sprint("p", s.IntN(s.plan.profiles)) }

// someConn is usually a new connection.
func (s *sim) someConn() lease.ConnID {
	conn, ok := someKey(s, s.broker.conns)
	if !ok || s.chance(0.7) {
		conn = lease.ConnID(s.newID())
		s.broker.conns[conn] = true
	}
	return conn
}

// someLease is usually a live one and one of its keepers, but now and then stale, or another's.
func (s *sim) someLease() (lease.ID, lease.ConnID) {
	id, ok := someKey(s, s.check.leases)
	if !ok || s.chance(0.05) {
		id, _ = someKey(s, s.check.told)
		return id, oneOf(s, 0, s.someConn())
	}
	if s.chance(0.05) {
		return id, s.someConn()
	}
	conn, _ := someKey(s, s.check.leases[id].conns)
	return id, conn
}

func (s *sim) someRequest() lease.Request {
	r := lease.Request{LeaseRequest: protocol.LeaseRequest{Tag: fmt.Sprint("r", s.newID()), Wait: s.chance(s.plan.wait), AnySlot: s.chance(0.3)}}
	if s.chance(0.15) {
		r.WaitMS = oneOf[int64](s, 100, 1000, 5000)
	}
	if s.chance(0.3) {
		r.Priority = protocol.Background
	}
	desktop := s.chance(0.7)
	if s.chance(s.plan.browser) {
		desktop = s.chance(0.2)
		r.Browser = &protocol.BrowserRequest{Headless: s.chance(0.2)}
		if s.chance(0.7) {
			r.Browser.Profile = s.someProfile()
			switch s.IntN(10) {
			case 0:
				r.Browser.Copy = true
			case 1:
				r.Browser.Retain = true
			case 2:
				r.Folder = true
			}
		}
	}
	if r.Desktop = &desktop; desktop && s.chance(0.2) {
		r.Screen = "800x600x24"
	}
	if s.chance(0.2) {
		r.Ports = 1 + s.IntN(2)
	}
	return r
}

func (s *sim) acquire() {
	r := s.someRequest()
	switch key, ok := someKey(s, s.keyed); {
	case ok && s.chance(0.1):
		tag := r.Tag
		r = s.keyed[key]
		r.Tag = tag
	case s.chance(0.25):
		r.TTL = s.duration(time.Second, 1, 3, 10)
		if s.chance(0.5) {
			r.Key = "key of " + r.Tag
			s.keyed[r.Key] = r
		}
	default:
		r.Conn = s.someConn()
		if pid, ok := someKey(s, s.world.processes); ok && s.chance(0.2) {
			r.Ancestors = []int{pid}
		}
	}
	s.step(lease.Acquire{Request: r, Ticket: s.ticket(func(reply lease.Reply) {
		if s.check.acknowledgeLease(*reply.Lease) {
			s.use(*reply.Lease)
		}
	})})
}

func (s *sim) release() {
	id, conn := s.someLease()
	s.step(lease.Release{Lease: id, Conn: conn, Ticket: s.ticket(func(lease.Reply) {
		if conn == 0 {
			s.check.acknowledgeNoTTL(id)
		}
	})})
}

func (s *sim) hold() {
	id, conn := s.someLease()
	pid, ok := someKey(s, s.world.processes)
	if !ok || s.chance(0.8) {
		pid = s.newID()
		s.world.processes[pid] = lease.Holder{Process: lease.Process{Boot: "boot", PID: pid}, Shim: s.chance(0.5)}
	}
	hold := lease.Hold{Lease: id, Conn: conn, Holder: s.world.processes[pid]}
	if hold.Gone = s.chance(0.05); hold.Gone {
		s.exit(pid)
	} else {
		s.broker.watched[pid] = true
	}
	hold.Ticket = s.ticket(func(lease.Reply) { s.check.acknowledgeHold(id, pid) })
	s.step(hold)
}

func (s *sim) exitSome() {
	if pid, ok := someKey(s, s.world.processes); ok {
		s.exit(pid)
	}
}

func (s *sim) disconnect() {
	if conn, ok := someKey(s, s.broker.conns); ok {
		delete(s.broker.conns, conn)
		s.step(lease.Disconnect{Conn: conn})
	}
}

func (s *sim) cancel() {
	if ticket, ok := someKey(s, s.broker.tickets); ok && s.check.canFollowCancel(ticket) {
		s.step(lease.Cancel{Ticket: ticket})
	}
}

func (s *sim) renew() {
	id, _ := s.someLease()
	s.step(lease.Renew{Lease: id, TTL: s.duration(time.Second, 0, 1, 10), Ticket: s.ticket(func(reply lease.Reply) {
		s.check.acknowledgeTTL(*reply.Lease)
	})})
}

func (s *sim) attach() {
	id, _ := s.someLease()
	s.step(lease.Attach{Lease: id, Conn: s.someConn(), Ticket: s.ticket(nil)})
}

func (s *sim) end() {
	id, _ := s.someLease()
	s.step(lease.End{Lease: id, Ticket: s.ticket(func(lease.Reply) { s.check.acknowledgeEnd(id) })})
}

func (s *sim) endSlot() {
	s.step(lease.ClearSlot{Slot: 1 + s.IntN(s.plan.rules.Max), Ticket: s.ticket(nil)})
}

func (s *sim) endSurface() {
	id, _ := someKey(s, s.check.surfaces)
	s.step(lease.EndSurface{Surface: oneOf(s, id, ""), Ticket: s.ticket(nil)})
}

// killBrowser leaves some deaths for a check or a listing to find.
func (s *sim) killBrowser() {
	if id, ok := someKey(s, s.world.browsers); ok {
		delete(s.world.browsers, id)
		if s.chance(0.5) {
			s.report(lease.SurfaceDied{Surface: id, Err: errFault})
		}
	}
}

func (s *sim) killDesktop() {
	if name, ok := someKey(s, s.world.desktops); ok {
		delete(s.world.desktops, name)
		s.closeWindows(name)
		s.step(lease.DesktopLost{Name: name, Err: errFault})
	}
}

func (s *sim) restart() {
	if s.chance(0.3) {
		s.shutDown()
	} else {
		s.crash()
	}
}

// letGo has every holder finish, and leaves TTLs to run out.
func (s *sim) letGo() {
	for _, pid := range keys(s.world.processes) {
		s.exit(pid)
	}
	for _, id := range keys(s.check.leases) {
		if l := s.check.leases[id]; l != nil {
			for _, conn := range keys(l.conns) {
				s.step(lease.Release{Lease: id, Conn: conn, Ticket: s.ticket(nil)})
			}
		}
	}
}
