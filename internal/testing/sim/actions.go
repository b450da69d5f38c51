package sim

import (
	"fmt"
	"time"

	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/protocol"
)

// action is a random act of a client or an operator, or a random failure. Each seed multiplies its weight by least,
// by 1 or by 2.
type action struct {
	weight, least int
	do            func(*sim)
}

var actions = []action{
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
	{3, 1, (*sim).query},
	{1, 0, (*sim).askInvalid},
}

// features holds groups of further actions. A seed leaves most groups out, because together they would disturb
// the queue too often for its rare races to occur.
var features = [][]action{
	{{8, 1, (*sim).host}, {1, 1, (*sim).visitSome}, {4, 0, (*sim).dismiss}},
	{{8, 1, (*sim).run}, {4, 0, (*sim).killRun}},
	{{1, 1, (*sim).replace}, {3, 1, (*sim).resolveForeign}},
	{{14, 1, (*sim).acquireOnDemand}, {14, 1, (*sim).connectSome}, {4, 0, (*sim).useSome}, {2, 0, (*sim).askForHelp}, {2, 0, (*sim).answerSome}, {1, 0, (*sim).keepPages}},
	{{10, 1, (*sim).open}, {3, 0, (*sim).acquireNamed}, {2, 1, (*sim).lookUp}, {3, 0, (*sim).useSome}, {1, 0, (*sim).askForHelp}},
	{{6, 1, (*sim).takeOver}},
}

func (s *sim) act() {
	total := 0
	for _, a := range s.plan.mix {
		total += a.weight
	}
	n := s.IntN(total)
	for _, a := range s.plan.mix {
		if n -= a.weight; n < 0 {
			if s.plan.team {
				s.actor = s.someCaller()
			}
			a.do(s)
			s.actor = lease.Caller{}
			return
		}
	}
}

func (s *sim) someProfile() string { return fmt.Sprint("p", s.IntN(s.plan.profiles)) }

// someConn returns a connection, which is usually a new one.
func (s *sim) someConn() lease.ConnID {
	conn, ok := someKey(s, s.broker.conns)
	if !ok || s.chance(0.7) {
		conn = lease.ConnID(s.newID())
		s.broker.conns[conn] = true
	}
	return conn
}

// someLease usually returns a live lease and one of its keepers. Occasionally the lease has ended, or the
// connection is not its keeper.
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

func (s *sim) someAncestors() []int {
	if pid, ok := someKey(s, s.world.processes); ok && s.chance(0.2) {
		return []int{pid}
	}
	return nil
}

func (s *sim) someRequest() lease.Request {
	r := lease.Request{LeaseRequest: protocol.LeaseRequest{Tag: fmt.Sprint("r", s.newID()), Wait: s.chance(s.plan.wait), AnySlot: s.chance(0.3)}}
	r.Early = r.AnySlot && s.chance(0.5)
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
		if s.chance(0.1) {
			r.Browser.Locale = "de"
		}
		if s.chance(0.15) {
			r.Browser.Env.TZ = "Asia/Tokyo"
		}
		if s.chance(0.7) {
			r.Browser.Profile = s.someProfile()
			switch s.IntN(10) {
			case 0:
				r.Browser.Copy = true
			case 1:
				r.Browser.Retain = true
			case 2:
				r.ProfileOnly = true
			}
		}
	}
	if r.Desktop = &desktop; desktop && s.chance(0.2) {
		r.Screen = "800x600x24"
	}
	if desktop && s.chance(0.1) {
		r.DPI = 192
	}
	r.Clear = s.chance(0.2)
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
		if r.Tag = tag; !r.Hosted && s.chance(0.2) {
			r.Ports = s.IntN(2) // this may make it a different request with the same key
		}
		if r.Name != "" && s.chance(0.2) {
			r.Name = s.someName()
		}
	case s.chance(0.25):
		r.TTL = s.duration(time.Second, 1, 3, 10)
		if s.chance(0.5) {
			r.Key = "key of " + r.Tag
			s.keyed[r.Key] = r
		}
	default:
		r.Conn, r.Ancestors = s.someConn(), s.someAncestors()
		if r.Ports > 0 && s.chance(0.6) {
			names := oneOf(s, []string{"A", "B"}, []string{"B", "A"})[:r.Ports]
			r.Folder, r.StablePorts = oneOf(s, "/one", "/two", "/three"), &names
		}
	}
	if r.Wait && s.chance(0.5) {
		if r.Ref = "ref"; len(s.check.oldPlaces) > 0 && s.chance(0.5) {
			r.Place = s.check.oldPlaces[s.IntN(len(s.check.oldPlaces))]
		}
	}
	s.ask(r)
}

func (s *sim) ask(r lease.Request) {
	s.step(lease.Acquire{Request: r, Ticket: s.ticket(func(reply lease.Reply) {
		s.check.acknowledgePorts(*reply.Lease)
		if s.check.acknowledgeLease(*reply.Lease) {
			s.use(*reply.Lease)
			s.visitSoon(*reply.Lease)
			s.connectSoon(*reply.Lease)
			if r.Open {
				s.afterOpening(r, reply.Lease.ID)
			}
		}
	})})
}

func (s *sim) release() { s.releaseBy(s.someLease()) }

func (s *sim) releaseBy(id lease.ID, conn lease.ConnID) {
	s.endOwnStrays(id, s.broker.runners[conn])
	s.step(lease.Release{Lease: id, Conn: conn, Ticket: s.ticket(func(lease.Reply) {
		if conn == 0 {
			s.check.acknowledgeNoTTL(id)
		}
	})})
}

func (s *sim) hold() {
	id, conn := s.someLease()
	pid, ok := someKey(s, s.world.processes)
	if !ok || s.world.runners[pid] || s.chance(0.8) {
		pid = s.spawn(s.chance(0.5)).PID
	}
	hold := lease.Hold{Lease: id, Conn: conn, Holder: s.world.processes[pid]}
	if hold.Holder.Shim && pid%2 == 0 { // the other shims are like those on Windows, which leave no strays
		hold.Tree.Mark = fmt.Sprint("tree of ", pid)
	}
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
	conn := s.someConn()
	s.step(lease.Attach{Lease: id, Conn: conn, Client: s.broker.runners[conn], Ticket: s.ticket(nil)})
}

func (s *sim) end() {
	id, _ := s.someLease()
	s.step(lease.End{Lease: id, Ticket: s.ticket(func(lease.Reply) { s.check.acknowledgeEnd(id) })})
}

func (s *sim) endSlot() {
	s.step(lease.ClearSlot{Slot: oneOf(s, 1+s.IntN(s.plan.rules.Max), s.IntN(6)), Ticket: s.ticket(nil)})
}

func (s *sim) endSurface() {
	id, _ := someKey(s, s.check.surfaces)
	end := lease.EndSurface{Surface: oneOf(s, id, id, "", "", "unknown"), Ticket: s.ticket(nil)}
	// The checker cannot tell whether a lease that is starting has taken a browser.
	end.IfIdle = !s.check.anyRequest((*request).wantsBrowser) && s.chance(0.5)
	if s.check.anyRequest((*request).wantsBrowser) && end.Surface != "" { // nor whose that browser then is
		s.actor = lease.Caller{}
	}
	s.step(end)
}

// takeOver is a person who controls a browser for a while. The browser was idle when the person chose it, but may have
// been leased or stopped by the time that the machine hears of it.
func (s *sim) takeOver() {
	id, ok := someKey(s, s.check.surfaces)
	// The checker cannot tell whether a user's reservations have brought them to their cap.
	if !ok || !s.check.surfaces[id].started || s.check.users[userOf(s.check.surfaces[id].Profile)].Browsers > 0 {
		return
	}
	s.later(0, func() {
		s.later(s.span(oneOf(s, s.plan.gap, 10*s.plan.gap, 2*s.plan.rules.IdleTTL)), func() { s.step(lease.Control{Surface: id, Done: true}) })
		s.step(lease.Control{Surface: id})
	})
}

// killBrowser kills a browser. It reports only some deaths, and leaves the others for a check or a listing to
// find.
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

// releaseAll makes every process exit and every connection release its leases, and answers each request for help.
// TTLs are left to expire.
func (s *sim) releaseAll() {
	s.answerAll()
	for _, pid := range keys(s.world.processes) {
		s.exit(pid)
	}
	for _, id := range keys(s.check.leases) {
		if l := s.check.leases[id]; l != nil {
			for _, conn := range keys(l.conns) {
				s.releaseBy(id, conn)
			}
		}
	}
}
