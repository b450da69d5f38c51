package broker

import (
	"os"

	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/internal/shim"
	"github.com/offstage-dev/offstage/internal/system/proc"
)

func toTree(t shim.Tree) lease.Tree {
	return lease.Tree{Mark: t.Mark, Session: t.Session, KeepDaemons: t.KeepDaemons}
}

func (b *Broker) endStrays(e lease.EndStrays) lease.Event {
	var shims []proc.ID
	for _, p := range e.Tree.Shims {
		shims = append(shims, proc.ID(p))
	}
	ours := shim.ExemptBroker(b.opts.Paths.Pipe, b.opts.Paths.Runtime)
	tree := shim.Tree{Mark: e.Tree.Mark, Session: e.Tree.Session, KeepDaemons: e.Tree.KeepDaemons}
	count := tree.EndStrays(b.ctx, shims, b.folders.of(e.Lease), e.Late, func(pid int) bool { return pid == os.Getpid() || ours(pid) })
	return lease.StraysEnded{Lease: e.Lease, Mark: e.Tree.Mark, Count: count}
}

// storedTrees returns the trees of a stored lease that may still have processes.
// An older broker stored no trees, so they are worked out from its shims and runners.
func (b *Broker) storedTrees(l lease.Record) (trees []lease.Tree) {
	self, err := proc.Open(os.Getpid())
	if err != nil {
		return l.Trees
	}
	defer self.Close()
	boot := self.ID().Boot
	for _, t := range l.Trees {
		if len(t.Shims) > 0 && t.Shims[0].Boot == boot {
			trees = append(trees, t)
		}
	}
	var shims []lease.Process
	for _, h := range l.Holds {
		if h.Shim && h.Boot == boot {
			shims = append(shims, h.Process)
		}
	}
	if len(l.Trees) > 0 || len(shims) == 0 {
		return trees
	}
	add := func(found shim.Tree, runner lease.Process) {
		if t := toTree(found); t.Mark != "" {
			t.Shims, t.Runner = shims, runner
			trees = append(trees, t)
		}
	}
	for _, runner := range l.Runners {
		add(shim.OlderTree(proc.ID(runner), 0, ""), runner)
	}
	if len(l.Runners) == 0 {
		add(shim.OlderTree(proc.ID{}, shims[len(shims)-1].PID, b.folders.of(l.ID)), lease.Process{})
	}
	return trees
}
