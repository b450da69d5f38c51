package lease

import (
	"time"

	"github.com/offstage-dev/offstage/internal/lease/wording"
)

// MaxAwake is the longest that one KeepPages can keep a browser from being parked.
const MaxAwake = 7 * 24 * time.Hour

// KeepPages keeps the pages in a lease's browser for a person to look at. From then on, the browser contexts that a client
// creates outlast its connection. For AwakeMS, the browser also counts as in use, so that it is not parked. A browser that is
// already parked is not woken.
type KeepPages struct {
	Ticket  Ticket
	Lease   ID
	AwakeMS int64
}

func (e KeepPages) apply(m *Machine) {
	switch l := m.find(e.Lease, e.Ticket); {
	case l == nil:
	case e.AwakeMS < 0 || e.AwakeMS > MaxAwake.Milliseconds():
		m.answer(wording.BadAwake(MaxAwake), e.Ticket)
	case m.outage != nil:
		m.answer(m.outage, e.Ticket)
	default:
		if l.KeepsPages = true; e.AwakeMS > 0 {
			l.AwakeUntil = m.now.Add(time.Duration(e.AwakeMS) * time.Millisecond)
			m.noteBrowserUse(l)
		}
		m.keepersChanged(l)
		m.emit(Reply{Ticket: e.Ticket, Durable: l.stored})
	}
}
