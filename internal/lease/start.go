package lease

import "github.com/offstage-dev/offstage/protocol"

// admit reserves all of a request's parts at once, and sets each starting.
// Warm is the surface to use, or nil for a new one.
func (m *Machine) admit(a *asker, warm *surface) {
	m.dequeue(a)
	l := &lease{asker: a, Record: Record{
		ID: ID(m.leaseIDs.next(m)), Tag: a.Tag, Client: a.Client, Log: a.Log, Profile: a.profile, TTL: a.TTL, Key: a.Key, Hosted: a.Hosted,
	}}
	if a.Key != "" {
		l.Asked = a.fingerprint()
	}
	a.lease, m.leases[l.ID] = l, l
	m.setHolder(a.profile, l)
	if a.slot {
		m.takeSlot(l)
	}
	if a.browser {
		l.Secret = a.Secret
		m.takeSurface(l, warm)
	}
	if a.ports > 0 {
		l.nextPort = m.cfg.FirstPort
		m.takePorts(l)
	}
	m.advance(l)
}

// advance moves a starting lease on after any of its parts has changed.
func (m *Machine) advance(l *lease) {
	if l == nil || l.live {
		return
	}
	desktopReady := l.Desktop == "" || m.readyDesktop(l)
	switch {
	case !desktopReady, l.probing, l.surface != nil && !l.surface.usable():
	case !l.opening:
		m.turns++
		l.opening, l.turn = true, m.turns
		m.emit(Open{Lease: l.Record, LastCDPPort: m.lastCDPPort})
	case l.opened:
		m.grant(l)
	}
}

func (e Opened) apply(m *Machine) {
	l := m.leases[e.Lease]
	switch {
	case l == nil:
	case e.Err != nil && l.live:
		m.problem("%s was restored only in part: %v", l, e.Err)
	case e.Err != nil:
		m.refuse(l.asker, protocol.Errorf(protocol.Unavailable, "%v", e.Err))
	case !l.live:
		if l.opened, l.CDPPort = true, e.CDPPort; e.CDPPort != 0 && l.turn > m.lastTurn {
			m.lastCDPPort, m.lastTurn = e.CDPPort, l.turn
			m.write(SetCounter{Name: counterCDPPort, Value: int64(e.CDPPort)})
		}
		m.advance(l)
	}
}

func (m *Machine) grant(l *lease) {
	a := l.asker
	l.asker, l.live, l.Taken = nil, true, m.now
	if a.Conn != 0 {
		m.addConn(l, a.Conn)
	}
	if l.TTL > 0 {
		m.expireAt(l, m.now.Add(l.TTL))
	}
	if l.Desktop != "" {
		m.handOutDesktop(l)
	}
	if l.surface != nil {
		m.handOutSurface(l.surface, a.needs)
	}
	m.keepersChanged(l)
	m.tell(l, protocol.EventGranted, "", "was granted %s", l.parts())
	for _, ticket := range m.retire(a) {
		m.emit(Reply{Ticket: ticket, Lease: new(l.Record), Durable: true, Granted: true})
	}
}

// free gives back all of a lease's parts, whether or not it was ever granted.
func (m *Machine) free(l *lease) {
	delete(m.leases, l.ID)
	m.setHolder(l.Profile, nil)
	if l.opening {
		m.emit(Close{Lease: l.ID})
	}
	for _, port := range l.Ports {
		delete(m.ports, port)
	}
	if l.Slot != 0 {
		m.returnSlot(l)
	}
	if s := l.surface; s != nil {
		m.unbind(s)
		m.returnSurface(s, l.live)
	}
}
