package sim

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/offstage-dev/offstage/internal/browser/spec"
	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/protocol"
)

// This file checks that users are kept apart, and that they are added and removed as promised.

// userPrefix begins a name that belongs to a named user. It is a stored format.
const userPrefix = "\uFFFDuser "

func qualified(user, name string) string {
	if user == "" || name == "" {
		return name
	}
	return userPrefix + user + "/" + name
}

func userOf(qualified string) string {
	rest, named := strings.CutPrefix(qualified, userPrefix)
	if user, _, _ := strings.Cut(rest, "/"); named {
		return user
	}
	return ""
}

func (c *checker) isMember(user string) bool { return user != "" && !c.users[user].Admin }

func (c *checker) confines(user string) bool { return c.isMember(user) && !c.rules.TrustMembers }

func (c *checker) cannotConfine(user string) bool {
	return c.confines(user) && c.rules.Catalog.Placement != spec.Container
}

func (c *checker) callerIsRemoved() bool {
	u, exists := c.users[c.caller.Name]
	return !exists || u.Hash != c.caller.Hash
}

// translate returns the event that the owner would have to send to get the result that a user's event must have: its
// names are that user's, and an id that the user may not see is replaced by one that does not exist.
func (c *checker) translate(event lease.Event) lease.Event {
	as, ok := event.(lease.As)
	if c.caller = as.Caller; !ok {
		return event
	}
	by := c.caller
	hidden := func(user string) bool { return !by.Admin && by.Name != "" && by.Name != user }
	hide := func(id *lease.ID) {
		if g := c.leases[*id]; g != nil && hidden(g.User) {
			*id = -1
		}
	}
	switch e := as.Event.(type) {
	case lease.Acquire:
		e.Key, e.Name = qualified(by.Name, e.Key), qualified(by.Name, e.Name)
		if e.Browser != nil {
			e.Browser = new(*e.Browser)
			e.Browser.Profile = qualified(by.Name, e.Browser.Profile)
		}
		return e
	case lease.Dismiss:
		e.Key = qualified(by.Name, e.Key)
		return e
	case lease.Release:
		hide(&e.Lease)
		return e
	case lease.Renew:
		hide(&e.Lease)
		return e
	case lease.End:
		hide(&e.Lease)
		return e
	case lease.KeepPages:
		hide(&e.Lease)
		return e
	case lease.Inspect:
		hide(&e.Lease)
		return e
	case lease.Attach:
		hide(&e.Lease)
		return e
	case lease.ClearSlot:
		e.Slot *= count(!hidden(""))
		return e
	case lease.EndSurface:
		if e.Surface != "" && hidden(c.userOfSurface(e.Surface)) {
			e.Surface = "unknown"
		}
		return e
	}
	return as.Event
}

func (c *checker) userOfSurface(id lease.SurfaceID) string {
	for _, g := range c.leases {
		if s := c.surfaces[id]; g.Surface == id && s != nil && !s.unfit {
			return g.User
		}
	}
	if s := c.surfaces[id]; s != nil {
		return userOf(s.Profile)
	}
	return ""
}

// userRefusal returns the code with which a valid request is refused because of who sent it, or "".
func (c *checker) userRefusal(r *request) protocol.Code {
	if c.isMember(r.user) && (r.wantsSlot() || !r.ProfileOnly && c.cannotConfine(r.user)) {
		return protocol.NotYours
	}
	return ""
}

func (c *checker) userEvent(event lease.Event) {
	allowed := !c.callerIsRemoved() && !c.isMember(c.caller.Name)
	switch e := event.(type) {
	case lease.Restore:
		c.restoreUsers(e.Users)
	case lease.AddUser:
		_, exists := c.users[e.User.Name]
		if c.expected[e.Ticket] = allowed && !exists && !c.stopping && !c.outage; c.expected[e.Ticket] {
			c.users[e.User.Name] = e.User
		}
	case lease.RemoveUser:
		u, exists := c.users[e.Name]
		if c.expected[e.Ticket] = allowed && exists; c.expected[e.Ticket] {
			c.removeUser(u)
		}
	}
}

func (c *checker) removeUser(u lease.User) {
	delete(c.users, u.Name)
	delete(c.usersTold, u.Hash)
	c.removed, c.denialDue = append(c.removed, callerOf(u)), u.Name
	for ticket, r := range c.byTicket {
		if r.user == u.Name {
			c.expected[ticket] = false
		}
	}
	for _, g := range c.leases {
		if g.User == u.Name {
			c.revoke(g)
		}
	}
	c.endUnkept()
	for id := range c.surfaces {
		if c.userOfSurface(id) == u.Name {
			c.markUnfit(id)
		}
	}
}

func (c *checker) denyUser(name string) {
	must(name == c.denialDue, "users: only a removed user's token is refused", name)
	c.denialDue = ""
}

func (c *checker) acknowledgeUser(u lease.User) {
	if c.users[u.Name].Hash == u.Hash {
		c.usersTold[u.Hash] = true
	}
}

func (c *checker) acknowledgeRemoval(hash string) { c.usersTold[hash] = false }

func (c *checker) restoreUsers(stored []lease.User) {
	for _, u := range stored {
		c.users[u.Name] = u
	}
	for hash, exists := range c.usersTold {
		must(exists == slices.ContainsFunc(stored, func(u lease.User) bool { return u.Hash == hash }), "users: an acknowledged change survives a crash", hash)
	}
}

var leaseInText = regexp.MustCompile(`lease (\d+)`)

// checkWords checks a message that a user will read.
func (c *checker) checkWords(user, message string) {
	must(!strings.Contains(message, "ser "+user+"/"), "users: a name is shown as its user gave it", message)
	if !c.isMember(user) {
		return
	}
	for _, match := range leaseInText.FindAllStringSubmatch(message, -1) {
		id, _ := strconv.Atoi(match[1])
		g := c.leases[lease.ID(id)]
		must(g == nil || g.User == user, "users: a member is not told of another user's lease", message)
	}
}

func (c *checker) checkNotice(e protocol.Event) {
	if g := c.leases[lease.ID(e.Lease)]; g != nil && e.User != "" {
		must(e.User == g.User, "users: an event about a lease goes to no other member", e.Message)
	}
	if r := c.requests[e.Tag]; r != nil && e.Event == protocol.EventWaiting {
		must(e.User == r.user, "users: an event about a request goes to its user", e.Message)
	}
	if e.User != "" {
		c.checkWords(e.User, e.Message)
	}
}

// checkSight compares what a member can find out with what the owner can.
func (c *checker) checkSight(by lease.Caller, m *lease.Machine) {
	all, own := m.View(lease.Caller{}), m.View(by)
	must(len(own.Slots)+len(own.Asks) == 0, "users: a member sees no desktop, and no other user's request for help")
	for id, g := range c.leases {
		shown := slices.ContainsFunc(slices.Concat(own.Leases, own.BrowserLeases), func(l protocol.Lease) bool { return l.Lease == int64(id) })
		must(shown == (g.User == by.Name), "users: a member sees exactly their own leases", id)
		if g.User != by.Name {
			_, live := m.Live(by, id)
			_, located := m.Locate(by, lease.Subject{Lease: id})
			must(live != nil && located != nil && (c.outage || strings.HasPrefix(live.Error(), "there is no lease")), "users: another's lease seems not to exist", id)
		}
	}
	for _, s := range all.Surfaces {
		_, err := m.Locate(by, lease.Subject{Surface: lease.SurfaceID(s.Surface)})
		must(err != nil || s.User == by.Name, "users: a member watches only their own browsers", s.Surface)
	}
	for _, s := range own.Surfaces {
		user := cmp.Or(userOf(c.surfaces[lease.SurfaceID(s.Surface)].Profile), by.Name)
		must(s.User == by.Name && user == by.Name, "users: a member sees only their own browsers", s.Surface)
	}
	for _, w := range own.Waiters {
		must(c.requests[w.Tag].user == by.Name, "users: a member sees only their own waiters", w.Tag)
		for _, id := range w.BlockedBy {
			g := c.leases[lease.ID(id)]
			must(g == nil || g.User == by.Name, "users: a member's waiter names no other user's lease", id)
		}
	}
	others := own.Others
	must(len(own.Surfaces)+others.LeasedBrowsers+others.IdleBrowsers == len(all.Surfaces), "users: the other users' browsers are counted")
}

func (c *checker) checkUsers() {
	must(c.denialDue == "", "users: a removed user's token is refused at once", c.denialDue)
	for _, g := range c.leases {
		_, exists := c.users[g.User]
		must(exists || g.revoked, "users: a removed user has no lease", g.ID)
	}
	for _, r := range c.requests {
		_, exists := c.users[r.user]
		must(exists, "users: a removed user has no request", r.Tag)
	}
}
