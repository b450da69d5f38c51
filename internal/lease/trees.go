package lease

import "slices"

// A command's process tree is normally ended by its shim, or by the runner if the shim is killed. If all of them
// are killed, the other processes of the tree keep running, and are called strays. So a tree keeps its lease
// until it is known to have gone: either its runner releases the lease after the shims have exited, or the
// broker has looked for strays and ended them.

// Tree describes the processes of one command. The JSON names are the stored format.
type Tree struct {
	// Mark is a variable, as NAME=value, that the processes inherit. It identifies the tree.
	Mark string `json:"mark"`
	// Shims and Runner may have exited. The first shim is older than every process of the command.
	Shims  []Process `json:"shims"`
	Runner Process   `json:"runner,omitzero"`
	// Session is the session in which the command started.
	Session     int  `json:"session,omitempty"`
	KeepDaemons bool `json:"keep_daemons,omitempty"`
}

// EndStrays ends what is left of a tree whose shims have exited.
type EndStrays struct {
	Lease ID
	Tree  Tree
	// Late means that the shims exited while no broker was running, so their pids may have been reused.
	Late bool
}

func (EndStrays) isEffect() {}

// StraysEnded answers EndStrays.
type StraysEnded struct {
	Lease ID
	Mark  string
	Count int
}

// addTree records a tree, or another shim of a tree that is already recorded.
func (l *lease) addTree(t Tree, shim, runner Process) {
	l.Trees = slices.Clone(l.Trees)
	i := slices.IndexFunc(l.Trees, func(other Tree) bool { return other.Mark == t.Mark })
	if i < 0 {
		t.Shims, t.Runner = []Process{shim}, runner
		l.Trees = append(l.Trees, t)
	} else if !slices.Contains(l.Trees[i].Shims, shim) {
		l.Trees[i].Shims = append(slices.Clip(l.Trees[i].Shims), shim)
	}
}

func (l *lease) hasShim(t Tree) bool {
	return slices.ContainsFunc(l.Holds, func(h Holder) bool { return slices.Contains(t.Shims, h.Process) })
}

// dropFinishedTrees forgets the runner's trees whose shims have exited, because the runner has ended them. This
// avoids a search for strays after a normal run.
func (l *lease) dropFinishedTrees(runner Process) {
	l.Trees = slices.DeleteFunc(slices.Clone(l.Trees), func(t Tree) bool {
		return runner.PID != 0 && t.Runner == runner && !l.hasShim(t)
	})
}

// endStrays starts a search for the strays of each tree that nobody else will end.
// A lease that is being taken back does not wait for a runner, which may be stopped.
func (m *Machine) endStrays(l *lease, late bool) {
	for _, t := range l.Trees {
		attended := l.state != leaseRevoked && slices.Contains(l.Runners, t.Runner)
		if !attended && !l.hasShim(t) && !slices.Contains(l.searching, t.Mark) {
			l.searching = append(l.searching, t.Mark)
			m.emit(EndStrays{Lease: l.ID, Tree: t, Late: late})
		}
	}
}

func (e StraysEnded) apply(m *Machine) {
	l := m.leases[e.Lease]
	if l == nil || !slices.Contains(l.searching, e.Mark) {
		return
	}
	l.searching = slices.DeleteFunc(l.searching, func(mark string) bool { return mark == e.Mark })
	l.Trees = slices.DeleteFunc(slices.Clone(l.Trees), func(t Tree) bool { return t.Mark == e.Mark && !l.hasShim(t) })
	if e.Count > 0 {
		m.problem(l.words().StraysEnded(e.Count))
	}
	if !m.endIfUnkept(l, ReasonExited) {
		m.keepersChanged(l)
	}
}
