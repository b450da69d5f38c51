package lease

import (
	"slices"
	"time"

	"github.com/offstage-dev/offstage/internal/lease/wording"
	"github.com/offstage-dev/offstage/protocol"
)

// An open lease has no command of its own. These rules apply:
//
//   - It lasts until it has gone untouched for its idle timeout, which is its TTL. If it has no idle timeout, it lasts
//     while the client that took it stays connected or holds it.
//   - The commands that run in it do not keep it. It is revoked, and they are ended.
//   - It is revoked if its desktop dies, so that opening its name again gives a desktop that works.

// MaxIdleTimeout is the longest idle timeout of an open lease.
const MaxIdleTimeout = 365 * 24 * time.Hour

func (r Request) checkOpen() *protocol.Error {
	switch {
	case r.IdleMS < 0 || r.IdleMS > MaxIdleTimeout.Milliseconds() || r.IdleMS > 0 && !r.Open:
		return wording.BadIdleTimeout
	case r.Open && r.Conn == 0:
		return wording.NoKeeper
	}
	return nil
}

// touch restarts a lease's idle timeout, if it has one.
func (m *Machine) touch(l *lease) {
	if l.Open && l.expiry.isSet() && m.restartIdleTimeout(l) {
		m.keepersChanged(l)
	}
}

// restartIdleTimeout sets an open lease's alarm, and reports whether Expires has changed.
//
// The store and the shims know only Expires. It is kept a little ahead of the real deadline, so that a busy lease
// does not write to the store at every touch, and a restart of the broker never ends a lease early.
func (m *Machine) restartIdleTimeout(l *lease) (changed bool) {
	deadline := m.now.Add(l.TTL)
	if changed = !l.Expires.After(deadline); changed {
		l.Expires = deadline.Add(max(l.TTL/10, time.Second))
	}
	if l.inUse() {
		m.alarms.set(&l.expiry, l.Expires.Add(-l.TTL), func() { m.restartTTL(l) })
	} else {
		m.alarms.set(&l.expiry, deadline, func() { m.dropTTL(l, ReasonExpired) })
	}
	return changed
}

// abandoned reports whether l is an open lease that only its commands still keep.
func (l *lease) abandoned() bool {
	switch {
	case !l.Open || l.state == leaseRevoked:
		return false
	case l.TTL > 0:
		return !l.expiry.isSet()
	}
	return !slices.Contains(l.conns, l.opener) && !slices.ContainsFunc(l.Holds, l.openedBy)
}

func (l *lease) openedBy(h Holder) bool { return l.Open && h.PID == l.Client && !h.Shim }

func (m *Machine) revokeAbandoned(l *lease, reason string) {
	switch {
	case reason == ReasonExpired:
		m.revoke(l, reason, wording.Untouched(l.TTL))
	case l.TTL > 0:
		m.revoke(l, reason, wording.Released)
	default:
		m.revoke(l, reason, wording.OpenerGone)
	}
}

// revokeOpenOn revokes the open lease, if any, whose desktop has died. A restored lease's slot may be beyond Max.
func (m *Machine) revokeOpenOn(desktop string) {
	for _, s := range m.slots {
		if l := s.lease; l != nil && l.live() && l.Open && l.Desktop == desktop {
			m.revoke(l, ReasonDesktopLost, wording.DesktopGone)
		}
	}
}

// restoreOpen revokes an open lease that was abandoned, or lost its desktop, while no broker ran. A desktop that was
// not found may only be frozen, so it gets the benefit of the doubt while a process holds the lease.
func (m *Machine) restoreOpen(l *lease, found []FoundDesktop) {
	switch {
	case l.abandoned():
		m.revokeAbandoned(l, l.reasonForLapse())
	case l.Open && l.Desktop != "" && len(l.Holds) == 0 && !slices.ContainsFunc(found, func(d FoundDesktop) bool { return d.Name == l.Desktop }):
		m.revoke(l, ReasonDesktopLost, wording.DesktopGone)
	}
}
