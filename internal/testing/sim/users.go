package sim

import (
	"fmt"

	"github.com/offstage-dev/offstage/internal/lease"
)

// This file has the actions of a team: its admins add and remove users, and any user sends the clients' events.

var userNames = []string{"ada", "bob", "eve"}

// teamActions are added to the mix of a seed that has a team.
var teamActions = []action{{1, 0, (*sim).removeUser}, {3, 1, (*sim).addUser}, {2, 1, (*sim).lookAsMember}, {2, 0, (*sim).flood}}

func (s *sim) addUser() {
	u := lease.User{Name: oneOf(s, userNames...), Hash: fmt.Sprint("hash ", s.newID()), Admin: s.chance(0.15), Browsers: oneOf(s, 0, 0, 1, 1, 2, 3)}
	s.step(lease.AddUser{User: u, Ticket: s.ticket(func(lease.Reply) { s.check.acknowledgeUser(u) })})
}

func (s *sim) removeUser() {
	name := oneOf(s, userNames...)
	hash := s.check.users[name].Hash
	s.step(lease.RemoveUser{Name: name, Ticket: s.ticket(func(lease.Reply) { s.check.acknowledgeRemoval(hash) })})
}

// flood queues many alike requests of one user, which would keep the others waiting if users did not take turns.
func (s *sim) flood() {
	r, b, actor := s.someRequest(), s.broker, s.someCaller()
	for n := 3 + s.IntN(6); n > 0 && s.broker == b; n-- {
		r.Tag, r.Wait, r.TTL, r.Ports, r.Screen, r.DPI, r.Desktop = fmt.Sprint("r", s.newID()), true, s.plan.gap, 0, "", 0, new(r.Browser == nil)
		s.actor = actor
		s.ask(r)
	}
}

// someCaller returns the owner or a named user. Occasionally that user has been removed.
func (s *sim) someCaller() lease.Caller {
	if len(s.check.removed) > 0 && s.chance(0.02) {
		return oneOf(s, s.check.removed...)
	}
	name, _ := someKey(s, s.check.users)
	return callerOf(s.check.users[name])
}

func callerOf(u lease.User) lease.Caller {
	return lease.Caller{Name: u.Name, Admin: u.Admin, Hash: u.Hash}
}

// onBehalf makes the present action's first event that of its actor. A lease is usually kept by its own user.
func (s *sim) onBehalf(event lease.Event) lease.Event {
	actor := s.actor
	asHolder := func(id lease.ID) {
		if g := s.check.leases[id]; g != nil && s.chance(0.8) {
			actor = callerOf(s.check.users[g.User])
		}
	}
	if s.actor = (lease.Caller{}); actor.Name == "" {
		return event
	}
	switch e := event.(type) {
	case lease.Release:
		asHolder(e.Lease)
	case lease.Renew:
		asHolder(e.Lease)
	case lease.Acquire, lease.End, lease.Inspect, lease.Attach, lease.EndSurface, lease.ClearSlot, lease.AddUser, lease.RemoveUser, lease.Dismiss:
	default:
		return event
	}
	return lease.As{Caller: actor, Event: event}
}

// lookAsMember leaves out a removed user whose name has been given to another. The broker closed that user's connections
// when it removed them, so no answer could reach them.
func (s *sim) lookAsMember() {
	by := s.someCaller()
	if present, taken := s.check.users[by.Name]; !by.IsAdmin() && (!taken || present.Hash == by.Hash) {
		s.check.checkSight(by, s.broker.machine)
	}
}
