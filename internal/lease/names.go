package lease

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/offstage-dev/offstage/internal/lease/wording"
	"github.com/offstage-dev/offstage/protocol"
)

const maxLeaseName = 64 // characters

func (r Request) checkName() *protocol.Error {
	switch {
	case r.Name == "":
		return nil
	case utf8.RuneCountInString(r.Name) > maxLeaseName, invalidUTF8(r.Name), strings.Trim(r.Name, "0123456789") == "",
		strings.ContainsAny(r.Name[:1], "-+."), strings.ContainsFunc(r.Name, func(c rune) bool { return !unicode.IsPrint(c) || c == '/' }):
		return wording.BadName(r.Name, maxLeaseName)
	}
	return nil
}

// reopen handles a request for a name that is in use. It gets the same lease if both are for an open lease with an
// idle timeout, and have the same options.
func (m *Machine) reopen(first *request, e Acquire, n needs) {
	switch was := first.asked(); {
	case e.IdleMS == 0 || !was.Open || was.TTL == 0:
		m.answer(wording.NameTaken(public(e.Name)), e.Ticket)
	case was.Asked != n.fingerprint() || was.Policy != e.Policy:
		m.answer(wording.OpenOtherwise(public(e.Name)), e.Ticket)
	case first.lease != nil && first.lease.live():
		m.addConn(first.lease, e.Conn)
		m.join(first, e.Ticket)
	default:
		if first.reopeners == nil {
			first.reopeners = map[Ticket]ConnID{}
		}
		first.reopeners[e.Ticket], m.connStateOf(e.Conn).requests[first.arrival] = e.Conn, first
		m.join(first, e.Ticket)
	}
}

// Named returns the id of the caller's lease that has a name. If no live lease has it, Named returns the last one that did,
// so that the caller can be told how it ended, and can still find its log.
func (m *Machine) Named(by Caller, name string) (ID, error) {
	if id, ok := m.history.names[Qualify(by.Name, name)]; ok {
		return id, nil
	}
	return 0, wording.NoName(name)
}
