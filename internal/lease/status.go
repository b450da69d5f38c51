package lease

import (
	"cmp"
	"strings"
	"time"

	"github.com/offstage-dev/offstage/protocol"
)

// maxBlockers bounds each waiter's blocked_by.
const maxBlockers = 32

// View is a copy of the machine's state, for status.
type View struct {
	// Status omits what only the broker knows: its own details, connections, windows and logs.
	protocol.Status
	// Logged marks the leases that have a log.
	Logged map[int64]bool

	// unsettled marks the slots that are shown as free, but whose desktop has not been checked yet.
	unsettled map[int]bool
}

// SetWindows records how many windows are on the desktop of v.Slots[i]. A slot that was about to be checked is dirty if
// there are any. It may be called for different slots at the same time.
func (v View) SetWindows(i, windows int) {
	s := &v.Slots[i]
	if s.Windows = windows; windows > 0 && v.unsettled[s.Slot] {
		s.State = protocol.SlotDirty
	}
}

// View describes what the caller may see of the machine's state. It shares nothing that a later Step changes.
func (m *Machine) View(by Caller) View {
	v := View{
		Status: protocol.Status{
			Slots: []protocol.Slot{}, Leases: []protocol.Lease{}, BrowserLeases: []protocol.Lease{},
			Surfaces: []protocol.Surface{}, Waiters: []protocol.Waiter{},
		},
		unsettled: map[int]bool{},
		Logged:    map[int64]bool{},
	}
	var others protocol.Others
	for _, s := range m.slots {
		if s.shown && by.IsAdmin() {
			v.Slots = append(v.Slots, s.view())
			v.unsettled[s.number] = s.busy() && (s.lease == nil || !s.lease.live())
		}
	}
	for _, l := range inOrder(m.leases) {
		if !l.live() {
			continue
		} else if !by.seesLease(l) {
			others.Leases++
			continue
		}
		v.Logged[int64(l.ID)] = l.Log
		if l.Slot != 0 {
			v.Leases = append(v.Leases, l.view())
		}
		if l.HasAddresses() || l.Profile != "" {
			v.BrowserLeases = append(v.BrowserLeases, l.view())
		}
	}
	for s := range m.pool.all.all() {
		switch {
		case by.Sees(s.user()), s.lease != nil && by.seesLease(s.lease):
			v.Surfaces = append(v.Surfaces, m.viewSurface(s))
		case s.lease != nil:
			others.LeasedBrowsers++
		default:
			others.IdleBrowsers++
		}
	}
	for _, a := range m.asks {
		if by.seesAsk(a) {
			v.Asks = append(v.Asks, a.view())
		}
	}
	if by.Only != 0 {
		v.Waiters = m.viewWaking(by.Only)
		return v
	}
	queued := &m.queue.all
	if !by.IsAdmin() {
		if queued = new(sorted[*request]); m.users[by.Name] != nil {
			queued = &m.users[by.Name].queued
		}
		others.Waiters, v.Others = m.queue.all.len()-queued.len(), &others
	}
	blockers := map[blocked][]int64{}
	for _, req := range m.inTurns(queued.list()) {
		if !req.announced {
			continue // it is only waiting for a browser to start or stop
		}
		v.Waiters = append(v.Waiters, m.viewWaiter(by, req, blockers))
		if req.slot {
			v.Waiting++
		}
	}
	return v
}

// viewWaking returns a parked lease's request for a browser if that is queued, and does not say who is in its way.
func (m *Machine) viewWaking(id ID) []protocol.Waiter {
	l := m.leases[id]
	if l == nil || l.unparking == nil || !l.unparking.announced {
		return []protocol.Waiter{}
	}
	return []protocol.Waiter{{Lease: int64(id), Tag: l.Tag, AskedAt: l.unparking.arrived, Lacks: []string{}, BlockedBy: []int64{}}}
}

// Surface returns a browser's record, and reports whether the browser exists.
func (m *Machine) Surface(id SurfaceID) (SurfaceRecord, bool) {
	if s := m.pool.byID[id]; s != nil {
		return s.SurfaceRecord, true
	}
	return SurfaceRecord{}, false
}

// Live returns the lease if it is granted and not revoked. Otherwise the error says what happened to it.
func (m *Machine) Live(by Caller, id ID) (Record, error) {
	l, err := m.live(by, id)
	if err != nil {
		return Record{}, err
	}
	return l.Record, nil
}

// HoldsOf returns the processes that keep a lease.
func (m *Machine) HoldsOf(id ID) []Holder {
	if l := m.leases[id]; l != nil {
		return l.Holds
	}
	return nil
}

func (s *slot) view() protocol.Slot {
	v := protocol.Slot{Slot: s.number, Desktop: s.name, State: protocol.SlotFree, DesktopKind: s.spec.Kind}
	if s.lease != nil && s.lease.live() {
		v.State, v.Lease = protocol.SlotLeased, int64(s.lease.ID)
	} else if s.dirty() {
		v.State = protocol.SlotDirty
	}
	return v
}

func (l *lease) view() protocol.Lease {
	v := protocol.Lease{
		Lease: int64(l.ID), Slot: l.Slot, Desktop: l.Desktop, Tag: l.Tag, Client: l.Client,
		Connected: len(l.conns) > 0, Holds: []int{}, TakenAt: l.Taken, Ports: append([]int{}, l.Ports...),
		Display: l.Env["DISPLAY"], Surface: string(l.Surface), Profile: public(l.Profile), ExpiresAt: l.Expires,
		User: l.User, Name: public(l.Name), Folder: l.Folder,
	}
	if l.OnDemand != nil {
		v.OnDemand, v.Parked, v.Profile = true, l.parked(), public(l.OnDemand.Profile)
	}
	if l.Open && l.expiry.isSet() {
		if v.ExpiresAt = l.expiry.at; l.inUse() {
			v.ExpiresAt = time.Time{}
		}
	}
	v.Taken, v.Expires = localTime(v.TakenAt), localTime(v.ExpiresAt)
	if len(l.Ports) > 0 {
		v.Port = l.Ports[0]
	}
	for _, h := range l.Holds {
		v.Holds = append(v.Holds, h.PID)
	}
	return v
}

func (m *Machine) viewSurface(s *surface) protocol.Surface {
	v := protocol.Surface{Surface: string(s.ID), User: s.user(), State: s.State, Profile: public(s.Profile), Retained: s.Retained, Headless: s.Headless, Options: s.Details()}
	v.Engine = string(s.Engine)
	if s.lease != nil && s.lease.live() {
		v.Lease = int64(s.lease.ID)
	} else if s.expiresWhenIdle() {
		v.IdleStopAt = s.IdleSince.Add(m.cfg.IdleTTL)
		v.IdleStop = localTime(v.IdleStopAt)
	}
	return v
}

// blocked is a key shared by the waiters that are blocked by the same leases.
type blocked struct{ shortages, user, profile string }

// viewWaiter describes a waiter. It caches each set of blockers in known, so that viewing a long queue is cheap.
func (m *Machine) viewWaiter(by Caller, req *request, known map[blocked][]int64) protocol.Waiter {
	v := protocol.Waiter{
		Tag: req.Tag, Priority: cmp.Or(req.Priority, protocol.Interactive), Client: req.Client, Profile: public(req.profile),
		Lacks: []string{}, AskedAt: req.arrived, User: req.user.Name,
	}
	if req.unparks != nil {
		v.Lease = int64(req.unparks.ID)
	}
	shortages := m.shortages(by, req)
	for _, l := range shortages {
		v.Lacks = append(v.Lacks, l.what)
	}
	key := blocked{strings.Join(v.Lacks, " "), v.User, v.Profile}
	if v.BlockedBy = known[key]; v.BlockedBy == nil {
		v.BlockedBy = []int64{}
		for _, l := range shortages {
			for _, holder := range l.firstHolders(maxBlockers) {
				v.BlockedBy = append(v.BlockedBy, int64(holder.ID))
			}
		}
		known[key] = v.BlockedBy
	}
	return v
}

func localTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Local().Format(protocol.TimeLayout)
}
