package lease

import (
	"cmp"
	"time"

	"github.com/offstage-dev/offstage/protocol"
)

// maxBlockers bounds each waiter's blocked_by.
const maxBlockers = 32

// View is a copy of the machine's state, for status.
type View struct {
	// Status lacks what only the broker knows: itself, connections, windows and logs.
	protocol.Status
	// Unsettled marks the slots shown as free whose desktop has yet to be
	// checked. One is dirty after all if it has windows.
	Unsettled map[int]bool
	// Logged marks the leases that have a log.
	Logged map[int64]bool
}

// View describes the machine's state. It shares nothing that a later Step changes.
func (m *Machine) View() View {
	v := View{
		Status: protocol.Status{
			Slots: []protocol.Slot{}, Leases: []protocol.Lease{}, BrowserLeases: []protocol.Lease{},
			Surfaces: []protocol.Surface{}, Waiters: []protocol.Waiter{},
		},
		Unsettled: map[int]bool{},
		Logged:    map[int64]bool{},
	}
	for _, s := range m.slots {
		if s.shown {
			v.Slots = append(v.Slots, s.view())
			v.Unsettled[s.number] = s.state == preparing && (s.lease == nil || !s.lease.live)
		}
	}
	for _, l := range inOrder(m.leases) {
		if !l.live {
			continue
		}
		v.Logged[int64(l.ID)] = l.Log
		if l.Slot != 0 {
			v.Leases = append(v.Leases, l.view())
		}
		if l.Surface != "" || l.Profile != "" {
			v.BrowserLeases = append(v.BrowserLeases, l.view())
		}
	}
	for s := range m.pool.all.all() {
		v.Surfaces = append(v.Surfaces, m.viewSurface(s))
	}
	for a := range m.queue.all.all() {
		if !a.announced {
			continue // it only sits out a start or a stop
		}
		v.Waiters = append(v.Waiters, m.viewWaiter(a))
		if a.slot {
			v.Waiting++
		}
	}
	return v
}

// Surface returns a surface's record, if there is such a surface.
func (m *Machine) Surface(id SurfaceID) (SurfaceRecord, bool) {
	if s := m.pool.byID[id]; s != nil {
		return s.SurfaceRecord, true
	}
	return SurfaceRecord{}, false
}

// Live returns a granted lease that is not being taken back, or says what became of it.
func (m *Machine) Live(id ID) (Record, error) {
	l, err := m.live(id)
	if err != nil {
		return Record{}, err
	}
	return l.Record, nil
}

// DirtyDesktop returns the name of a slot's desktop, if that is dirty.
func (m *Machine) DirtyDesktop(number int) (name string, ok bool) {
	for _, s := range m.slots {
		if s.number == number && s.view().State == protocol.SlotDirty {
			return s.name, true
		}
	}
	return "", false
}

// HoldsOf returns the processes that keep a lease.
func (m *Machine) HoldsOf(id ID) []Holder {
	if l := m.leases[id]; l != nil {
		return l.Holds
	}
	return nil
}

func (s *slot) view() protocol.Slot {
	v := protocol.Slot{Slot: s.number, Desktop: s.name, State: protocol.SlotFree}
	if s.lease != nil && s.lease.live {
		v.State, v.Lease = protocol.SlotLeased, int64(s.lease.ID)
	} else if s.state == dirty || s.state == clearing {
		v.State = protocol.SlotDirty
	}
	return v
}

func (l *lease) view() protocol.Lease {
	v := protocol.Lease{
		Lease: int64(l.ID), Slot: l.Slot, Desktop: l.Desktop, Tag: l.Tag, Client: l.Client,
		Connected: len(l.conns) > 0, Holds: []int{}, Taken: localTime(l.Taken), Ports: append([]int{}, l.Ports...),
		Display: l.Env["DISPLAY"], Surface: string(l.Surface), Profile: l.Profile, Expires: localTime(l.Expires),
	}
	if len(l.Ports) > 0 {
		v.Port = l.Ports[0]
	}
	for _, h := range l.Holds {
		v.Holds = append(v.Holds, h.PID)
	}
	return v
}

func (m *Machine) viewSurface(s *surface) protocol.Surface {
	v := protocol.Surface{Surface: string(s.ID), State: s.State, Profile: s.Profile, Retained: s.Retained, Headless: s.Headless}
	if s.lease != nil && s.lease.live {
		v.Lease = int64(s.lease.ID)
	} else if m.lapses(s) {
		v.IdleStop = localTime(s.IdleSince.Add(m.cfg.IdleTTL))
	}
	return v
}

func (m *Machine) viewWaiter(a *asker) protocol.Waiter {
	v := protocol.Waiter{
		Tag: a.Tag, Priority: cmp.Or(a.Priority, protocol.Interactive), Client: a.Client, Profile: a.profile,
		Lacks: []string{}, BlockedBy: []int64{},
	}
	for _, l := range m.lacks(a) {
		v.Lacks = append(v.Lacks, l.what)
		for _, holder := range l.firstHolders(maxBlockers) {
			v.BlockedBy = append(v.BlockedBy, int64(holder.ID))
		}
	}
	return v
}

func localTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Local().Format(protocol.TimeLayout)
}
