package lease

// Use reports that somebody has begun or, if Done is set, finished using a lease. Uses may overlap. They keep an open
// lease from reaching its idle timeout, and may keep an on-demand lease from being parked.
type Use struct {
	Lease ID
	// Browser means that the use needs the lease's browser to keep running, as a CDP command or a person in control
	// does. A person who only watches does not.
	Browser bool
	Done    bool
}

func (e Use) apply(m *Machine) {
	l := m.leaseFor(m.caller, e.Lease) // a use of a starting lease counts too, because it may finish after the grant
	switch {
	case l == nil:
	case !e.Done:
		m.use(l, e.Browser, 1)
	case e.Browser && l.browserUses > l.asks, !e.Browser && l.otherUses > 0: // otherwise it began before the lease existed
		m.use(l, e.Browser, -1)
	}
}

func (m *Machine) use(l *lease, browser bool, change int) {
	if browser {
		l.browserUses += change
		m.noteBrowserUse(l)
	} else {
		l.otherUses += change
	}
	m.touch(l)
}

func (l *lease) inUse() bool { return l.browserUses+l.otherUses+len(l.conns) > 0 }
