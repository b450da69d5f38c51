package lease

import "slices"

// A runner is a client that has made its shim a holder of a lease, and that ends the shim's process tree if the
// shim is killed. The runner's connection keeps the lease while it does so. If the connection is lost because
// the broker exits, the runner's process counts as a holder until the runner attaches again.

// Survivors returns the processes that keep a lease after its broker has exited, provided that they are still
// running.
func (r Record) Survivors() []Holder {
	holds := slices.Clone(r.Holds)
	for _, runner := range r.Runners {
		if !slices.Contains(holds, Holder{Process: runner}) {
			holds = append(holds, Holder{Process: runner})
		}
	}
	return holds
}

func (l *lease) addRunner(conn ConnID, runner Process) {
	if l.runnerOf == nil {
		l.runnerOf = map[ConnID]Process{}
	}
	if l.runnerOf[conn] = runner; !slices.Contains(l.Runners, runner) {
		l.Runners = append(slices.Clip(l.Runners), runner)
	}
}

// dropRunner removes a process from the lease's runners, and reports whether it was one of them.
func (l *lease) dropRunner(runner Process) bool {
	before := len(l.Runners)
	l.Runners = slices.DeleteFunc(slices.Clone(l.Runners), func(p Process) bool { return p == runner })
	return len(l.Runners) < before
}

// rejoin handles a runner that attaches again after a restart: its connection replaces its process as a keeper.
// It does nothing if pid is not such a runner.
func (m *Machine) rejoin(l *lease, conn ConnID, pid int) {
	i := slices.IndexFunc(l.Holds, func(h Holder) bool { return h.PID == pid && slices.Contains(l.Runners, h.Process) })
	if i < 0 {
		return
	}
	runner := l.Holds[i].Process
	if !l.openedBy(l.Holds[i]) { // an open lease may depend on its opener's hold, which no connection can replace
		l.Holds = slices.Delete(slices.Clone(l.Holds), i, i+1)
		m.dropHold(l, runner)
	}
	l.addRunner(conn, runner)
	m.keepersChanged(l)
}
