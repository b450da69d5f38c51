package lease

import (
	"math"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/offstage-dev/offstage/internal/lease/wording"
	"github.com/offstage-dev/offstage/protocol"
)

// A request for help waits for a person's answer, and meanwhile counts as a use of each of its leases' browsers.
// It is not stored: it ends with its connection, and the client asks the next broker again.

// Limits on requests for help.
const (
	MaxAsks      = 1024
	MaxAskLeases = 64
	MaxAskText   = 2000 // characters in a message or a reply
)

type (
	// Ask asks a person for help. Its Reply has an Answer.
	Ask struct {
		Ticket Ticket
		Conn   ConnID
		Client int
		protocol.AskRequest
	}
	// Answer answers the oldest request for help that has the given lease or id.
	Answer struct {
		Ticket Ticket
		protocol.Answer
	}
)

type ask struct {
	Ask
	id       ID
	user     string
	leases   []*lease
	asked    time.Time
	deadline alarm
}

func (e Ask) check(m *Machine) *protocol.Error {
	switch {
	case m.callingUser() == nil:
		return wording.TokenRemoved
	case m.stopping:
		return ErrStopping
	case m.outage != nil:
		return m.outage
	case strings.TrimSpace(e.Message) == "" || utf8.RuneCountInString(e.Message) > MaxAskText:
		return wording.BadQuestion(MaxAskText)
	case e.TimeoutMS < 0 || e.TimeoutMS > math.MaxInt64/int64(time.Millisecond):
		return wording.BadAskTimeout
	case len(e.Leases) > MaxAskLeases:
		return wording.TooManyAskLeases(MaxAskLeases)
	case len(m.asks) >= MaxAsks:
		return wording.TooManyAsks(MaxAsks)
	}
	return nil
}

func (e Ask) apply(m *Machine) {
	if err := e.check(m); err != nil {
		m.answer(err, e.Ticket)
		return
	}
	a := &ask{Ask: e, user: m.caller.Name, asked: m.now}
	for _, id := range e.Leases {
		l := m.find(ID(id), e.Ticket)
		if l == nil {
			return
		} else if !slices.Contains(a.leases, l) {
			a.leases = append(a.leases, l)
		}
	}
	a.id = ID(m.leaseIDs.next(m))
	m.asks = append(m.asks, a)
	for _, l := range a.leases {
		m.countAsk(l, 1)
	}
	if timeout := time.Duration(e.TimeoutMS) * time.Millisecond; timeout > 0 {
		m.alarms.set(&a.deadline, m.now.Add(timeout), func() { m.closeAsk(a, "timeout", Reply{Err: wording.NobodyAnswered(timeout)}) })
	}
	m.announceAsk(a, protocol.EventAsked, "", a.words().Asked(e.Message))
}

func (m *Machine) countAsk(l *lease, change int) {
	l.asks += change
	m.use(l, true, change)
}

func (e Answer) apply(m *Machine) {
	i := slices.IndexFunc(m.asks, func(a *ask) bool {
		return m.caller.seesAsk(a) && (a.id == ID(e.Lease) || slices.Contains(a.leases, m.leases[ID(e.Lease)]))
	})
	switch {
	case utf8.RuneCountInString(e.Reply) > MaxAskText:
		m.answer(wording.LongReply(MaxAskText), e.Ticket)
	case i < 0:
		m.answer(wording.NotAsking(e.Lease), e.Ticket)
	default:
		outcome := "done"
		if e.Declined {
			outcome = "declined"
		}
		m.closeAsk(m.asks[i], outcome, Reply{Answer: &e.Answer})
		m.answer(nil, e.Ticket)
	}
}

// closeAsk ends a request for help. The person's reply is not announced, because it may be a password.
func (m *Machine) closeAsk(a *ask, outcome string, reply Reply) {
	m.asks = slices.DeleteFunc(m.asks, func(other *ask) bool { return other == a })
	m.alarms.clear(&a.deadline)
	m.announceAsk(a, protocol.EventAnswered, outcome, a.words().Closed(outcome))
	for _, l := range a.leases {
		m.countAsk(l, -1)
	}
	reply.Ticket = a.Ticket
	m.emit(reply)
}

// withdrawAsks ends the requests for help that match.
func (m *Machine) withdrawAsks(match func(*ask) bool, err *protocol.Error) {
	for _, a := range slices.Clone(m.asks) {
		if match(a) {
			m.closeAsk(a, "withdrawn", Reply{Err: err})
		}
	}
}

// dropFromAsks removes a lease that is ending from the requests for help. A request fails once all of its leases have ended.
func (m *Machine) dropFromAsks(l *lease, why string) {
	if l.asks == 0 {
		return
	}
	m.withdrawAsks(func(a *ask) bool { return len(a.leases) == 1 && a.leases[0] == l }, protocol.Errorf(protocol.NoLease, "%s", why))
	for _, a := range m.asks {
		if i := slices.Index(a.leases, l); i >= 0 {
			a.leases = slices.Delete(a.leases, i, i+1)
			m.countAsk(l, -1)
		}
	}
}

func (m *Machine) announceAsk(a *ask, kind, reason, message string) {
	event := protocol.Event{Event: kind, User: a.user, Reason: reason}
	if len(a.leases) > 0 {
		event.Lease, event.Tag = int64(a.leases[0].ID), a.leases[0].Tag
	}
	m.announce(event, []ConnID{a.Conn}, message)
}

func (a *ask) words() wording.Ask {
	words := wording.Ask{ID: int64(a.id)}
	for _, l := range a.leases {
		words.Leases = append(words.Leases, l.words())
	}
	return words
}

func (a *ask) view() protocol.Ask {
	v := protocol.Ask{ID: int64(a.id), Leases: []int64{}, Message: a.Message, Client: a.Client, Asked: localTime(a.asked), AskedAt: a.asked}
	if a.deadline.isSet() {
		v.Expires, v.ExpiresAt = localTime(a.deadline.at), a.deadline.at
	}
	for _, l := range a.leases {
		v.Leases = append(v.Leases, int64(l.ID))
	}
	return v
}
