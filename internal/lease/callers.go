package lease

import (
	"cmp"
	"strings"
	"unicode/utf8"
)

// Two mechanisms keep users apart, and no other rule needs to know of them:
//
//   - Every name that a client chooses, for a profile, a key or a lease, is qualified with its user's name as the request
//     arrives. Two users' names are therefore never equal.
//   - Every id that a client gives is looked up through leaseFor or surfaceFor, which do not find what the caller may not
//     see. Another user's lease therefore looks exactly like one that never existed.

// Caller is the user who sends an event or asks a question. Its zero value is the broker's owner.
type Caller struct {
	Name  string
	Admin bool
	// Hash tells this user from a later one with the same name.
	Hash string
	// Only is set for a caller who has a link to one lease, which the user made. Such a caller has none of the user's
	// rights, and finds nothing but that lease.
	Only ID
}

// IsAdmin reports whether the caller may see and end everything, and manage users.
func (c Caller) IsAdmin() bool { return c.Only == 0 && (c.Name == "" || c.Admin) }

// Sees reports whether the caller may see and act on what belongs to a user.
func (c Caller) Sees(user string) bool { return c.IsAdmin() || c.Only == 0 && c.Name == user }

func (c Caller) seesLease(l *lease) bool { return c.Sees(l.User) || c.Only != 0 && c.Only == l.ID }

func (c Caller) seesAsk(a *ask) bool {
	return c.Sees(a.user) || len(a.leases) == 1 && c.Only != 0 && c.Only == a.leases[0].ID
}

func (u User) caller() Caller { return Caller{Name: u.Name, Admin: u.Admin, Hash: u.Hash} }

// As applies an event on behalf of a caller. Any other event is the owner's.
type As struct {
	Caller Caller
	Event  Event
}

func (e As) apply(m *Machine) {
	m.caller = e.Caller
	e.Event.apply(m)
	m.caller = Caller{}
}

// callingUser returns nil if the caller has been removed while its event was on the way, or has only a link.
func (m *Machine) callingUser() *user {
	if u := m.users[m.caller.Name]; u != nil && u.Hash == m.caller.Hash && m.caller.Only == 0 {
		return u
	}
	return nil
}

func (m *Machine) leaseFor(by Caller, id ID) *lease {
	if l := m.leases[id]; l != nil && by.seesLease(l) {
		return l
	}
	return nil
}

func (m *Machine) surfaceFor(by Caller, id SurfaceID) *surface {
	if s := m.pool.byID[id]; s != nil && by.Sees(s.user()) {
		return s
	}
	return nil
}

// user returns the user whom a browser belongs to. One that has neither a lease nor a user's profile is the owner's.
func (s *surface) user() string {
	if s.lease != nil {
		return s.lease.User
	}
	user, _ := Unqualify(s.Profile)
	return user
}

// userPrefix begins each name that belongs to a named user. No client can send it, because invalidUTF8 refuses it. It is
// part of the stored format.
const userPrefix = string(utf8.RuneError) + "user "

// Qualify returns the name under which a user's profile, key or lease is known inside the broker. The owner's names are
// unchanged, and so is the empty name.
func Qualify(user, name string) string {
	if user == "" && !strings.HasPrefix(name, userPrefix) || name == "" {
		return name
	}
	return userPrefix + user + "/" + name
}

// Unqualify undoes Qualify.
func Unqualify(qualified string) (user, name string) {
	rest, ok := strings.CutPrefix(qualified, userPrefix)
	if !ok {
		return "", qualified
	}
	user, name, _ = strings.Cut(rest, "/")
	return user, name
}

// public returns the name of a profile or a lease as its user sees it.
func public(qualified string) string {
	if IsPrivate(qualified) {
		return ""
	}
	_, name := Unqualify(qualified)
	return name
}

// qualify moves the names in a request that has been checked into its user's namespace.
func qualify(user string, r *Request, n *needs) {
	r.Key, r.Name = Qualify(user, r.Key), Qualify(user, r.Name)
	n.purposes = r.purposesOf(user)
	n.profile, n.copyOf = Qualify(cmp.Or(r.ProfileOf, user), n.profile), Qualify(user, n.copyOf)
	if d := n.onDemand; d != nil {
		d.Profile, d.CopyOf = Qualify(user, d.Profile), Qualify(user, d.CopyOf)
	}
}
