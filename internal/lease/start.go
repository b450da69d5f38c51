package lease

import (
	"github.com/offstage-dev/offstage/internal/util/text"
	"github.com/offstage-dev/offstage/protocol"
)

// admit takes all of a request's resources together, and begins to prepare each of them. The warm argument is
// the running browser to use, or nil to start a new one.
func (m *Machine) admit(req *request, warm *surface) {
	m.dequeue(req)
	l := &lease{request: req, opener: req.Conn, Record: Record{
		User: req.user.Name, Tag: req.Tag, Client: req.Client, Log: req.Log, Profile: req.profile, TTL: req.TTL, Key: req.Key, Hosted: req.Hosted,
		Clear: req.Clear, Name: req.Name, Folder: text.Clip(req.Folder, maxFolder), Open: req.Open, OnDemand: req.onDemand, Engine: req.wanted.Engine,
	}}
	if req.lease = l; req.unparks != nil {
		l.ID, l.Name = req.unparks.ID, req.unparks.Name
	} else {
		l.ID = ID(m.leaseIDs.next(m))
		m.leases[l.ID] = l
		m.countLease(l, 1)
	}
	if l.OnDemand != nil {
		l.Secret, l.logins, l.Warnings = req.Secret, req.wanted.Logins, req.wanted.WarningsFor(req.wanted.Spec)
	}
	if l.OnDemand != nil && !l.Open { // an open lease outlives the command that asked for it
		l.inside = req.inside
	}
	if req.Key != "" || req.Name != "" {
		l.Asked, l.Policy = req.fingerprint(), req.Policy
	}
	l.Takers = req.Takers
	if req.Hosted {
		l.Queued = m.now.Sub(req.arrived)
	}
	m.setHolder(req.profile, l)
	if req.slot {
		m.takeSlot(l)
	}
	if req.browser {
		l.Secret = req.Secret
		m.takeSurface(l, warm)
	}
	l.nextPort = m.cfg.FirstPort
	m.takePorts(l)
	m.advance(l)
}

// advance takes a starting lease to its next stage, if it is ready. It is called whenever one of the lease's
// resources changes.
func (m *Machine) advance(l *lease) {
	if l == nil || l.live() || l.state == leaseEnded {
		return
	}
	desktopReady := l.Desktop == "" || m.readyDesktop(l)
	switch {
	case !desktopReady, l.surface != nil && l.surface.state != browserReady:
	case l.request.unparks != nil:
		m.unpark(l)
	case l.state == leasePreparing:
		m.moveLease(l, leaseOpening)
		m.openCount++
		l.openSeq = m.openCount
		m.emit(Open{Lease: l.Record, LastCDPPort: m.lastCDPPort})
	case l.state == leaseOpened:
		m.grant(l)
	}
}

func (e Opened) apply(m *Machine) {
	l := m.leases[e.Lease]
	switch {
	case l == nil:
	case e.Err != nil && l.live():
		m.problem(l.words().RestoredInPart(e.Err))
	case e.Err != nil:
		m.refuse(l.request, protocol.Errorf(protocol.Unavailable, "%v", e.Err))
	case l.state == leaseOpening:
		m.moveLease(l, leaseOpened)
		if l.CDPPort = e.CDPPort; e.CDPPort != 0 && l.openSeq > m.lastOpenSeq {
			m.lastCDPPort, m.lastOpenSeq = e.CDPPort, l.openSeq
			m.write(SetCounter{Name: counterCDPPort, Value: int64(e.CDPPort)})
		}
		m.advance(l)
	}
}

func (m *Machine) grant(l *lease) {
	req := l.request
	m.moveLease(l, leaseGranted)
	l.request, l.Taken = nil, m.now
	m.history.name(l.Name, l.ID)
	if req.Hosted {
		l.Waited = m.now.Sub(req.arrived)
	}
	for _, conn := range req.conns() {
		m.addConn(l, conn)
	}
	if l.TTL > 0 {
		m.startTTL(l)
	}
	if l.Desktop != "" {
		m.handOutDesktop(l)
	}
	if l.surface != nil {
		m.handOutSurface(l.surface, req.needs)
	}
	m.rememberPorts(l, req)
	m.keepersChanged(l)
	m.announceLease(l, protocol.EventGranted, "", l.words().Granted(l.parts()))
	for _, ticket := range m.retire(req) {
		m.emit(Reply{Ticket: ticket, Lease: new(l.Record), Durable: true, Granted: true})
	}
}

// free releases all of a lease's resources, whether or not the lease was ever granted.
func (m *Machine) free(l *lease) {
	used, opened := l.live(), l.state != leaseProbing && l.state != leasePreparing
	m.moveLease(l, leaseEnded)
	if m.leases[l.ID] == l {
		delete(m.leases, l.ID)
		m.countLease(l, -1)
	}
	m.setHolder(l.Profile, nil)
	if opened {
		m.emit(Close{Lease: l.ID})
	}
	for _, port := range l.Ports {
		delete(m.ports, port)
	}
	if l.Slot != 0 {
		m.returnSlot(l, used)
	}
	if s := l.surface; s != nil {
		m.unbind(s)
		m.returnSurface(s, used)
	}
	if used && l.OnDemand != nil && l.OnDemand.Profile == "" {
		m.eraseIfOrphaned(PrivateProfile(l.ID))
	}
}
