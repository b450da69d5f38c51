package lease

import "github.com/offstage-dev/offstage/protocol"

// A hosted lease is taken for a client that names it by a key, drives its
// browser, never renews it and may vanish. So:
//
//   - its TTL runs only while it has no CDP client;
//   - its end stops its browser, unless that is retained or fixed;
//   - it waits for room, but not for a profile that another lease has;
//   - it is given back by its key, which can also be barred for good.

// MaxBars is how many barred keys are remembered. The oldest is forgotten first.
const MaxBars = 10_000

var errDismissed = protocol.Errorf(protocol.Cancelled, "it has been released already")

type (
	// Visit reports that one CDP client of a hosted lease has come, or has left.
	Visit struct {
		Lease ID
		Left  bool
	}
	// Dismiss ends the request or the lease that has a key, if any. It is answered once its browser has stopped.
	Dismiss struct {
		Ticket Ticket
		Key    string
		// Lease, if given, spares any later lease with that key.
		Lease ID
		// Bar refuses the key from now on, since the request may have been overtaken.
		Bar bool
	}
)

func (e Visit) apply(m *Machine) {
	l := m.leases[e.Lease]
	if l == nil || !l.Hosted || !l.expiry.isSet() {
		return
	}
	l.visitors += 1 - 2*count(e.Left)
	if l.Visited != (l.visitors > 0) {
		l.Visited = !l.Visited
		m.restartTTL(l)
	}
}

func (e Dismiss) apply(m *Machine) {
	if e.Bar {
		m.bar(e.Key)
	}
	switch a := m.keys[e.Key]; {
	case a == nil, e.Lease != 0 && (a.lease == nil || a.lease.ID != e.Lease):
	case a.lease != nil && a.lease.live:
		m.revoke(a.lease, ReasonReleased, "it was released")
	default:
		m.refuse(a, errDismissed)
	}
	waiting := &ender{ticket: e.Ticket, durable: true}
	for s := range m.pool.all.all() {
		if s.StopsWith == e.Key && s.stopping() {
			waiting.left++
			s.enders = append(s.enders, waiting)
		}
	}
	if waiting.left == 0 {
		m.emit(Reply{Ticket: e.Ticket, Durable: true})
	}
}

// Fresh says whether a request with a key would be a new one: not barred, and no repeat.
func (m *Machine) Fresh(key string) bool { return !m.bars.keys[key] && m.keys[key] == nil }

// stopsWith is what a surface's StopsWith becomes when a takes it.
func (m *Machine) stopsWith(a *asker, s *surface) string {
	if !a.Hosted || s.Retained || m.cfg.Fixed {
		return ""
	}
	return a.Key
}

// patient says whether a may wait for what it lacks.
func (m *Machine) patient(a *asker) bool {
	return a.waits() && (!a.Hosted || m.profiles[a.profile].holder == nil)
}

// bars are the keys that are refused, oldest first.
type bars struct {
	order []Bar
	keys  map[string]bool
}

func (b *bars) add(bar Bar) {
	if b.keys == nil {
		b.keys = map[string]bool{}
	}
	b.order, b.keys[bar.Name] = append(b.order, bar), true
}

func (m *Machine) bar(key string) {
	b := &m.bars
	if b.keys[key] {
		return
	}
	bar := Bar{Number: 1, Name: key}
	if len(b.order) > 0 {
		bar.Number += b.order[len(b.order)-1].Number
	}
	b.add(bar)
	m.write(bar)
	for len(b.order) > MaxBars {
		m.write(DropBar{Number: b.order[0].Number})
		delete(b.keys, b.order[0].Name)
		b.order = b.order[1:]
	}
}

type (
	// Bar is a barred key, and the Write that stores it.
	Bar struct {
		Number int64 // its turn
		Name   string
	}
	// DropBar forgets a barred key.
	DropBar struct{ Number int64 }
)

// Key is the bar's number.
func (w Bar) Key() any { return DropBar{Number: w.Number} }

// Key is the bar's number.
func (w DropBar) Key() any { return w }
