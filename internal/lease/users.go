package lease

import (
	"maps"
	"slices"

	"github.com/offstage-dev/offstage/internal/browser/spec"
	"github.com/offstage-dev/offstage/internal/lease/wording"
	"github.com/offstage-dev/offstage/internal/util/text"
	"github.com/offstage-dev/offstage/protocol"
)

// A broker belongs to its owner, whose user name is empty. It can also serve named users, each of whom is an admin or a
// member. This file adds and removes them, and says what a member may ask for. callers.go says what each can see, and
// turns.go how they share the browsers.

// Limits on named users.
const (
	MaxUsers = 1000
	// MaxMemberLeases bounds one member's leases. A parked lease counts against no cap, but it takes a port.
	MaxMemberLeases = 256

	maxUserBrowsers = 100_000
)

// OwnerName is what people call the broker's owner. No named user can have it.
const OwnerName = "admin"

type (
	// AddUser adds a named user. The machine fills in Added.
	AddUser struct {
		Ticket Ticket
		User   User
	}
	// RemoveUser removes a named user, and ends that user's requests, leases and browsers. Their profiles are kept.
	RemoveUser struct {
		Ticket Ticket
		Name   string
	}
)

type (
	// AllowUser makes a user's token valid.
	AllowUser struct{ User User }
	// DenyUser makes a user's token invalid, and closes the connections that were opened with it.
	DenyUser struct{ Name string }
)

func (AllowUser) isEffect() {}
func (DenyUser) isEffect()  {}

// user is the owner or a named user.
type user struct {
	User
	leases int // counts those that are starting too
	share
}

var userNamePattern = text.Pattern(`^[a-z0-9][a-z0-9._@-]{0,63}$`)

// CheckUserName returns an error if no named user can have the name.
func CheckUserName(name string) *protocol.Error {
	if !userNamePattern().MatchString(name) {
		return wording.BadUserName(name)
	}
	return nil
}

// checkAdmin returns an error unless the caller may manage users.
func (m *Machine) checkAdmin() *protocol.Error {
	switch {
	case m.callingUser() == nil:
		return wording.TokenRemoved
	case !m.caller.IsAdmin():
		return wording.AdminsOnly
	}
	return nil
}

func (e AddUser) check(m *Machine) *protocol.Error {
	switch u := e.User; {
	case m.checkAdmin() != nil:
		return m.checkAdmin()
	case m.stopping:
		return ErrStopping
	case m.outage != nil:
		return m.outage
	case u.Name == OwnerName:
		return wording.OwnersName(OwnerName)
	case u.Browsers < 0 || u.Browsers > maxUserBrowsers:
		return wording.BadCap(maxUserBrowsers)
	case len(m.users) > MaxUsers: // the owner is one of them
		return wording.TooManyUsers(MaxUsers)
	case u.Name != "" && m.users[u.Name] != nil:
		return wording.UserExists(u.Name)
	}
	return CheckUserName(e.User.Name)
}

func (e AddUser) apply(m *Machine) {
	if err := e.check(m); err != nil {
		m.answer(err, e.Ticket)
		return
	}
	e.User.Added = m.now
	m.write(PutUser{User: e.User})
	m.allow(e.User)
	m.emit(Reply{Ticket: e.Ticket, Durable: true})
}

func (m *Machine) allow(record User) {
	u := &user{User: record}
	m.users[u.Name] = u
	for _, l := range m.leases { // a revoked lease of an earlier user of this name may not have ended yet
		u.leases += count(l.User == u.Name)
	}
	m.emit(AllowUser{User: record})
}

// RemoveUser works during an outage too, so that a stolen token can always be stopped.
func (e RemoveUser) apply(m *Machine) {
	switch u := m.users[e.Name]; {
	case m.checkAdmin() != nil:
		m.answer(m.checkAdmin(), e.Ticket)
	case e.Name == OwnerName:
		m.answer(wording.OwnersName(OwnerName), e.Ticket)
	case u == nil || e.Name == "":
		m.answer(wording.NoUser(e.Name), e.Ticket)
	default:
		m.write(DropUser{Name: u.Name})
		m.endEverythingOf(u)
		delete(m.users, u.Name)
		m.emit(DenyUser{Name: u.Name})
		m.emit(Reply{Ticket: e.Ticket, Durable: true})
	}
}

func (m *Machine) endEverythingOf(u *user) {
	m.withdrawAsks(func(a *ask) bool { return a.user == u.Name }, wording.TokenRemoved)
	for _, req := range u.queued.list() {
		m.refuse(req, wording.TokenRemoved)
	}
	for _, l := range inOrder(m.leases) {
		switch {
		case l.User != u.Name:
		case l.live():
			m.revoke(l, ReasonOperator, wording.UserRemoved)
		default:
			m.refuse(l.request, wording.TokenRemoved)
		}
	}
	for _, s := range m.pool.all.list() {
		if s.user() == u.Name { // a retained browser would otherwise keep its capacity for ever
			m.beginStop(s, ReasonOperator)
			m.evict(s, false, ReasonOperator, s.words().StoppedByRequest())
		}
	}
}

// Users lists the named users in the order of their names. Only an admin may ask.
func (m *Machine) Users(by Caller) ([]protocol.User, error) {
	if !by.IsAdmin() {
		return nil, wording.AdminsOnly
	}
	all := []protocol.User{}
	for _, name := range slices.Sorted(maps.Keys(m.users))[1:] { // the owner's name sorts first
		u := m.users[name]
		all = append(all, protocol.User{Name: name, Admin: u.Admin, Browsers: u.Browsers, Added: localTime(u.Added), Leases: u.leases})
	}
	return all, nil
}

// countLease is called when a lease is added to Machine.leases, and when it is removed.
func (m *Machine) countLease(l *lease, change int) {
	if u := m.users[l.User]; u != nil {
		u.leases += change
	}
}

// confines reports whether a user's browsers must be kept from the broker's files and from other browsers.
func (m *Machine) confines(u *user) bool { return !u.caller().IsAdmin() && !m.cfg.TrustMembers }

// stopForbidden stops the restored browsers that their users may no longer have. One that an earlier broker started on
// trust could be taken over from the page once it is idle, and open any of the broker's files. One that was foreign when
// its user was removed could not be stopped then.
func (m *Machine) stopForbidden() {
	for _, s := range m.pool.all.list() {
		name, _ := Unqualify(s.Profile)
		if u := m.users[name]; u == nil || !s.Confined && m.confines(u) {
			m.beginStop(s, ReasonOperator)
			m.evict(s, false, ReasonOperator, s.words().StoppedByRequest()) // a revoked lease may still have it
		}
	}
}

// CheckMembers returns an error if members can have no browsers, because the allocator cannot confine them.
func (c Config) CheckMembers() *protocol.Error {
	if !c.TrustMembers && c.Catalog.Placement != spec.Container {
		return wording.Unconfined(c.Catalog.Allocator)
	}
	return nil
}

func (m *Machine) checkConfinement(u *user) *protocol.Error {
	if m.confines(u) {
		return m.cfg.CheckMembers()
	}
	return nil
}

// checkMember returns an error if the user is a member, and a request asks for more than a member may have.
func (m *Machine) checkMember(u *user, r Request, n needs) *protocol.Error {
	switch {
	case u.caller().IsAdmin():
		return nil
	case n.slot || r.Log || r.ProfileOf != "":
		return wording.MembersGetBrowsers
	case r.ProfileOnly:
		return nil
	}
	return m.checkConfinement(u)
}

// checkLeaseLimit returns an error if req is from a member who cannot have one more lease. It applies only to on-demand
// leases, since the number of browsers bounds the others.
func (req *request) checkLeaseLimit() *protocol.Error {
	if u := req.user; req.onDemand != nil && !u.caller().IsAdmin() && u.leases >= MaxMemberLeases {
		return wording.TooManyLeases(MaxMemberLeases)
	}
	return nil
}
