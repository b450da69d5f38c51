package lease

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/offstage-dev/offstage/internal/browser/spec"
	"github.com/offstage-dev/offstage/internal/lease/wording"
	"github.com/offstage-dev/offstage/internal/util/text"
	"github.com/offstage-dev/offstage/protocol"
)

// An on-demand lease is granted with addresses, but with no browser behind them. It is then parked. When a client
// connects, the lease makes a request of its own, which queues for a browser and its profile like any other. Once
// that browser is ready, the lease takes it over. parking.go has the rules for giving it up again.
//
// A lease that asked for a throwaway keeps its data in a private profile, which is erased when the lease ends.

// OnDemand is what an on-demand lease needs to get a browser again. The JSON names are the stored format.
type OnDemand struct {
	Profile  string            `json:"profile,omitempty"`
	CopyOf   string            `json:"copy_of,omitempty"`
	Wanted   spec.Request      `json:"wanted"`
	Priority protocol.Priority `json:"priority,omitempty"`
	WaitMS   int64             `json:"wait_ms,omitempty"`
}

type (
	// Connect asks for a lease's browser on behalf of a client, and is answered once the lease has one. The caller must
	// have begun a Use of the browser. Cancel withdraws it.
	Connect struct {
		Ticket Ticket
		Lease  ID
	}
	// ProfilesListed answers ListProfiles.
	ProfilesListed struct{ Names []string }
)

type (
	// Unpark points a lease's addresses at its new browser, and opens Tabs there. A Connect is not over until that is done.
	Unpark struct {
		Lease   ID
		Surface SurfaceRecord
		Tabs    []string
	}
	// ListProfiles asks the allocator which profiles exist.
	ListProfiles struct{}
	// EraseProfile erases a private profile, if it exists, once every write so far is stored. Until then the next broker
	// could still restore the profile's lease.
	EraseProfile struct{ Name string }
)

func (Unpark) isEffect()       {}
func (ListProfiles) isEffect() {}
func (EraseProfile) isEffect() {}

// counterPrivate is 1 once a private profile may have been created.
const counterPrivate = "private_profiles"

// privatePrefix begins the name of each private profile. No client can ask for such a name, because invalidUTF8 refuses it.
const privatePrefix = string(utf8.RuneError) + "lease "

// PrivateProfile returns the name of the profile in which an on-demand lease keeps a throwaway's data.
func PrivateProfile(id ID) string { return fmt.Sprint(privatePrefix, id) }

// IsPrivate reports whether a profile belongs to an on-demand lease, and must be hidden from users.
func IsPrivate(profile string) bool { return strings.HasPrefix(profile, privatePrefix) }

// HasAddresses reports whether the lease has CDP addresses, whether or not a browser is behind them.
func (r *Record) HasAddresses() bool { return r.Surface != "" || r.OnDemand != nil }

func (l *lease) parked() bool { return l.OnDemand != nil && l.surface == nil }

func (m *Machine) checkOnDemand(d *OnDemand) *protocol.Error {
	switch {
	case m.cfg.Fixed:
		return wording.SharedOnDemand
	case d.Profile == "" && !m.cfg.ErasesProfiles:
		return wording.NoPrivateProfile
	}
	return nil
}

func (e Connect) apply(m *Machine) {
	switch l := m.find(e.Lease, e.Ticket); {
	case l == nil:
	case m.outage != nil && (l.parked() || l.state == leaseSuspended):
		m.answer(m.outage, e.Ticket)
	case !l.parked():
		m.emit(Reply{Ticket: e.Ticket, Lease: new(l.Record)})
	case l.unparking != nil:
		l.unparking.tickets = append(l.unparking.tickets, e.Ticket)
		m.tickets[e.Ticket] = l.unparking
	case len(m.pool.foreign) > 0:
		m.answer(m.checkForeign(), e.Ticket)
	case m.checkOnDemand(l.OnDemand) != nil: // this broker has another allocator than the one that granted the lease
		m.answer(m.checkOnDemand(l.OnDemand), e.Ticket)
	case m.checkConfinement(m.users[l.User]) != nil: // likewise
		m.answer(m.checkConfinement(m.users[l.User]), e.Ticket)
	case l.OnDemand.Wanted.NeedsLogins() && len(l.logins) == 0:
		m.answer(wording.LoginLost, e.Ticket)
	default:
		m.requestBrowser(l, e.Ticket)
	}
}

func (m *Machine) requestBrowser(l *lease, ticket Ticket) {
	d, u := l.OnDemand, m.users[l.User]
	n := needs{browser: true, profile: d.Profile, copyOf: d.CopyOf, wanted: d.Wanted}
	n.wanted.Confined = m.confines(u)
	if n.wanted.Logins = l.logins; d.Profile == "" {
		n.profile = PrivateProfile(l.ID)
		m.write(SetCounter{Name: counterPrivate, Value: 1})
	}
	r := protocol.LeaseRequest{Tag: l.Tag, Wait: true, WaitMS: d.WaitMS, Priority: d.Priority, Browser: &protocol.BrowserRequest{}}
	l.unparking = &request{Request: Request{LeaseRequest: r, Client: l.Client}, needs: n, user: u, unparks: l, inside: l.inside}
	m.submit(l.unparking, ticket)
}

// unpark moves a ready browser and its profile from the starting lease that stood in for an on-demand lease to that
// lease itself.
func (m *Machine) unpark(standIn *lease) {
	req, s := standIn.request, standIn.surface
	if m.outage != nil { // another broker may have lent the profile, and the grace period may be over
		m.refuse(req, m.outage)
		return
	}
	l := req.unparks
	m.moveLease(standIn, leaseEnded)
	l.Profile = standIn.Profile
	m.setHolder(l.Profile, l)
	m.bind(l, s)
	m.handOutSurface(s, req.needs)
	if s.policy().release == keep { // its tabs are still open, and may hold its login
		l.Tabs = nil
	}
	m.keepersChanged(l)
	m.noteBrowserUse(l)
	m.emit(Unpark{Lease: l.ID, Surface: s.SurfaceRecord, Tabs: l.Tabs})
	m.announceLease(l, protocol.EventUnparked, "", l.words().Unparked(s.words()))
	for _, ticket := range m.retire(req) {
		m.emit(Reply{Ticket: ticket, Lease: new(l.Record), Durable: true})
	}
}

// endOnDemand refuses the connections that are waiting for the browser of a lease that is ending.
func (m *Machine) endOnDemand(l *lease, why string) {
	if m.stopParking(l); l.unparking != nil {
		m.refuse(l.unparking, protocol.Errorf(protocol.NoLease, "%s", text.Safe(why)))
	}
}

// eraseIfOrphaned erases a private profile once both its lease and its browser have gone.
func (m *Machine) eraseIfOrphaned(profile string) {
	number, private := strings.CutPrefix(profile, privatePrefix)
	id, _ := strconv.ParseInt(number, 10, 64)
	p := m.profiles[profile]
	if private && m.leases[ID(id)] == nil && (p == nil || len(p.surfaces) == 0) &&
		!slices.ContainsFunc(m.pool.foreign, func(r SurfaceRecord) bool { return r.Profile == profile }) {
		m.emit(EraseProfile{Name: profile})
	}
}

func (e ProfilesListed) apply(m *Machine) {
	for _, name := range e.Names {
		m.eraseIfOrphaned(name)
	}
}
