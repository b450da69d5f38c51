package lease

import "slices"

// A runner is a client that has had a lease held for its shim, and that ends the
// shim's tree if that is killed. Its connection keeps the lease meanwhile. When
// that is lost with a broker, its process is a holder until it attaches again.

// Survivors lists the processes that keep a lease past its broker, if they still run.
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

// dropRunner says whether the process was one.
func (l *lease) dropRunner(runner Process) bool {
	before := len(l.Runners)
	l.Runners = slices.DeleteFunc(slices.Clone(l.Runners), func(p Process) bool { return p == runner })
	return len(l.Runners) < before
}

// rejoin has a connection stand for its process again, if that is a runner.
func (m *Machine) rejoin(l *lease, conn ConnID, pid int) {
	i := slices.IndexFunc(l.Holds, func(h Holder) bool { return h.PID == pid && slices.Contains(l.Runners, h.Process) })
	if i < 0 {
		return
	}
	runner := l.Holds[i].Process
	l.Holds = slices.Delete(slices.Clone(l.Holds), i, i+1)
	m.dropHold(l, runner)
	l.addRunner(conn, runner)
	m.keepersChanged(l)
}
