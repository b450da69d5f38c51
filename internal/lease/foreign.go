package lease

import (
	"cmp"
	"slices"

	"github.com/offstage-dev/offstage/protocol"
)

// A stored surface is foreign if another allocator started it. Ours can neither
// lend nor stop it, and to forget it would leave it running for good. So it stays
// in the store, and no browser is lent, until a broker with the old settings has
// stopped it or an operator gives it up. A fixed one needs no stop, and is let go of.

// Foreign says whether another allocator than the one named started the surface.
func (r SurfaceRecord) Foreign(allocator string) bool {
	return r.Allocator != "" && r.Allocator != allocator
}

// CheckSuccessor refuses a broker with another allocator, if that would strand a browser or cost a lease.
func (m *Machine) CheckSuccessor(allocator string) error {
	for s := range m.pool.all.all() {
		if s.Foreign(allocator) && (!s.Fixed || s.lease != nil) {
			return protocol.Errorf(protocol.Unsupported, "browser %s was started with `%s`, and a broker with `%s` cannot take it over; "+
				"run `offstage stop` first, then start the new one", s.ID, s.Allocator, allocator)
		}
	}
	return nil
}

func (m *Machine) setAside(r SurfaceRecord) {
	if r.Fixed {
		m.giveUp(r, ReasonReconcile)
		return
	}
	m.pool.foreign = append(m.pool.foreign, r)
	m.problem("%s", stranded(r).Message)
}

func stranded(r SurfaceRecord) *protocol.Error {
	return protocol.Errorf(protocol.Unavailable, "browser %[1]s was started with other settings, and may still be running; "+
		"stop it with `offstaged restart %[2]s` and `offstage stop`, or if it has gone for good, forget it with `offstage end --surface %[1]s`", r.ID, r.Allocator)
}

func (m *Machine) giveUp(r SurfaceRecord, reason string) {
	r.Reason = cmp.Or(r.Reason, reason)
	m.write(DropSurface{Surface: r, At: m.now})
	m.problem("browser %s was started with `%s`, and is forgotten without a stop", r.ID, r.Allocator)
}

// findForeign returns an index in pool.foreign, or -1.
func (m *Machine) findForeign(id SurfaceID) int {
	return slices.IndexFunc(m.pool.foreign, func(r SurfaceRecord) bool { return r.ID == id })
}

// endForeign answers an EndSurface that names a foreign surface, and says whether it did.
func (m *Machine) endForeign(e EndSurface) bool {
	i := m.findForeign(e.Surface)
	if i >= 0 {
		m.giveUp(m.pool.foreign[i], ReasonOperator)
		m.pool.foreign = slices.Delete(m.pool.foreign, i, i+1)
		m.emit(Reply{Ticket: e.Ticket, Durable: true})
	}
	return i >= 0
}

// checkForeign names the first foreign surface, if there is one.
func (m *Machine) checkForeign() *protocol.Error {
	if len(m.pool.foreign) == 0 {
		return nil
	}
	return stranded(m.pool.foreign[0])
}
