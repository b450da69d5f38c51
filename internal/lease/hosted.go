package lease

import "github.com/offstage-dev/offstage/internal/lease/wording"

// A hosted lease is for a client that identifies the lease by a key, uses its browser, never renews it, and may
// disappear without notice. These rules apply:
//
//   - Its TTL runs only while it has no CDP client.
//   - When it ends, its browser is stopped, unless the browser is retained or fixed.
//   - Its request waits for capacity, but not for a profile that another lease holds.
//   - It is released by its key. The key can also be barred, so that later requests with it are refused.

// MaxBars is how many barred keys are remembered. The oldest is forgotten first.
const MaxBars = 10_000

type (
	// Visit reports that a CDP client of a hosted lease has connected or disconnected.
	Visit struct {
		Lease ID
		Left  bool
	}
	// Dismiss ends the request or the lease that has a key, if any. It is answered once its browser has stopped.
	Dismiss struct {
		Ticket Ticket
		Key    string
		// Lease, if set, limits the dismissal to that lease, so that a later lease with the same key is not affected.
		Lease ID
		// Bar refuses the key from now on, because the dismissal may have arrived before its request.
		Bar bool
	}
)

func (e Visit) apply(m *Machine) {
	l := m.leases[e.Lease]
	if l == nil || !l.Hosted || !l.expiry.isSet() {
		return
	}
	l.cdpClients += 1 - 2*count(e.Left)
	if l.Visited != (l.cdpClients > 0) {
		l.Visited = !l.Visited
		m.restartTTL(l)
	}
}

func (e Dismiss) apply(m *Machine) {
	if e.Key = Qualify(m.caller.Name, e.Key); e.Bar {
		m.bar(e.Key)
	}
	switch req := m.keys[e.Key]; {
	case req == nil, e.Lease != 0 && (req.lease == nil || req.lease.ID != e.Lease):
	case req.lease != nil && req.lease.live():
		m.revoke(req.lease, ReasonReleased, wording.Released)
	default:
		m.refuse(req, wording.Dismissed)
	}
	waiting := &stopWaiter{ticket: e.Ticket, durable: true}
	for s := range m.pool.all.all() {
		if s.StopsWith == e.Key && s.stopping() {
			waiting.left++
			s.endWaiters = append(s.endWaiters, waiting)
		}
	}
	if waiting.left == 0 {
		m.emit(Reply{Ticket: e.Ticket, Durable: true})
	}
}

// Fresh reports whether a request with this key would be a new request, that is, neither barred nor a repeat.
func (m *Machine) Fresh(by Caller, key string) bool {
	key = Qualify(by.Name, key)
	return !m.bars.keys[key] && m.keys[key] == nil
}

// mayWait reports whether req may wait for the resources that it lacks.
func (m *Machine) mayWait(req *request) bool {
	return req.waits() && (!req.Hosted || m.profileOf(req).holder == nil)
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
		Number int64 // increases with each bar
		Name   string
	}
	// DropBar forgets a barred key.
	DropBar struct{ Number int64 }
)

// Key is the bar's number.
func (w Bar) Key() any { return DropBar{Number: w.Number} }

// Key is the bar's number.
func (w DropBar) Key() any { return w }
