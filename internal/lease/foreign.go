package lease

import (
	"cmp"
	"slices"

	"github.com/offstage-dev/offstage/protocol"
)

// A stored browser is foreign if another allocator started it. The current allocator can neither lend nor stop
// it, and forgetting it would leave it running forever. So it stays in the store, and no browser is lent, until
// a broker with the old settings has stopped it or an operator tells the broker to forget it. A fixed browser
// does not need to be stopped, so it is forgotten immediately.

// Foreign reports whether the browser was started by an allocator other than the named one.
func (r SurfaceRecord) Foreign(allocator string) bool {
	return r.Allocator != "" && r.Allocator != allocator
}

// CheckSuccessor returns an error if replacing this broker with one that uses the given allocator would leave a
// browser unmanaged or end a lease.
func (m *Machine) CheckSuccessor(allocator string) error {
	for s := range m.pool.all.all() {
		if s.Foreign(allocator) && (!s.policy().shared || s.lease != nil) {
			return s.words().CannotTakeOver(s.Allocator, allocator)
		}
	}
	return nil
}

func (m *Machine) setAside(r SurfaceRecord) {
	if r.policy().shared {
		m.giveUp(r, ReasonReconcile)
		return
	}
	m.pool.foreign = append(m.pool.foreign, r)
	m.problem(stranded(r).Message)
}

func stranded(r SurfaceRecord) *protocol.Error { return r.words().Stranded(r.Allocator) }

func (m *Machine) giveUp(r SurfaceRecord, reason string) {
	r.Reason = cmp.Or(r.Reason, reason)
	m.write(DropSurface{Surface: r, At: m.now})
	m.problem(r.words().Forgotten(r.Allocator))
}

// findForeign returns an index in pool.foreign, or -1.
func (m *Machine) findForeign(id SurfaceID) int {
	return slices.IndexFunc(m.pool.foreign, func(r SurfaceRecord) bool { return r.ID == id })
}

// endForeign handles an EndSurface that names a foreign browser, and reports whether it did.
func (m *Machine) endForeign(e EndSurface) bool {
	i := m.findForeign(e.Surface)
	if i >= 0 {
		m.giveUp(m.pool.foreign[i], ReasonOperator)
		m.pool.foreign = slices.Delete(m.pool.foreign, i, i+1)
		m.emit(Reply{Ticket: e.Ticket, Durable: true})
	}
	return i >= 0
}

// checkForeign returns an error that names the first foreign browser, or nil if there is none.
func (m *Machine) checkForeign() *protocol.Error {
	if len(m.pool.foreign) == 0 {
		return nil
	}
	return stranded(m.pool.foreign[0])
}
