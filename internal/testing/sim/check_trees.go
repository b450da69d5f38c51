package sim

import (
	"slices"

	"github.com/offstage-dev/offstage/internal/lease"
)

// heldTree is a process tree that keeps a lease.
type heldTree struct {
	shims     []int
	runner    int
	searching bool // the broker is looking for its strays
}

func (g *grant) hasShim(t *heldTree) bool {
	return slices.ContainsFunc(t.shims, func(pid int) bool { return g.holds[pid].Shim })
}

// abandoned reports whether nobody but the broker can be relied on to end the tree.
func (g *grant) abandoned(t *heldTree) bool {
	_, attended := g.runners[t.runner]
	return !g.hasShim(t) && (g.revoked || !attended)
}

func (g *grant) addHold(e lease.Hold) {
	g.holds[e.Holder.PID], g.changed, g.durable = e.Holder, true, true
	if e.Runner.PID != 0 {
		g.runners[e.Runner.PID] = e.Conn
	}
	if mark := e.Tree.Mark; mark != "" {
		if g.trees[mark] == nil {
			g.trees[mark] = &heldTree{runner: e.Runner.PID}
		}
		g.trees[mark].shims = append(g.trees[mark].shims, e.Holder.PID)
	}
}

// dropConn removes a connection from the keepers. A runner that releases its lease vouches that the trees whose
// shims have exited are gone, and one that merely disconnects does not.
func (g *grant) dropConn(conn lease.ConnID, released bool) {
	delete(g.conns, conn)
	for pid, own := range g.runners {
		if own != conn {
			continue
		}
		delete(g.runners, pid)
		g.changed = true
		for mark, t := range g.trees {
			if released && t.runner == pid && !g.hasShim(t) {
				delete(g.trees, mark)
			}
		}
	}
}

// rejoin replaces a runner's process by its new connection as a keeper.
func (g *grant) rejoin(conn lease.ConnID, pid int) {
	if own, isRunner := g.runners[pid]; isRunner && own == 0 {
		delete(g.holds, pid)
		g.runners[pid], g.changed = conn, true
	}
}

func (g *grant) restoreTrees(alive []lease.Process) {
	for _, runner := range g.Runners {
		if slices.Contains(alive, runner) {
			g.holds[runner.PID], g.runners[runner.PID] = lease.Holder{Process: runner}, 0
		}
	}
	for _, stored := range g.Trees {
		t := &heldTree{runner: stored.Runner.PID}
		for _, shim := range stored.Shims {
			t.shims = append(t.shims, shim.PID)
		}
		g.trees[stored.Mark] = t
	}
}

func (c *checker) endStrays(e lease.EndStrays, cause lease.Event) {
	g := c.leases[e.Lease]
	must(g != nil && g.trees[e.Tree.Mark] != nil, "trees: only a lease's own tree is searched for", e.Lease)
	t := g.trees[e.Tree.Mark]
	must(!slices.ContainsFunc(t.shims, c.world.isAlive), "15: a tree is left to its shim while that runs", e.Lease)
	must(g.abandoned(t), "trees: a tree is left to its runner while that keeps the lease", e.Lease)
	must(!t.searching, "trees: a tree has one search at a time", e.Lease)
	_, restoring := cause.(lease.Restore)
	must(e.Late || !restoring || g.revoked, "trees: a search after a restart distrusts the shims' pids", e.Lease)
	t.searching = true
}

// grantAfterTrees checks a new lease against the processes that are really running, under any broker.
func (c *checker) grantAfterTrees(l lease.Record) {
	for mark, t := range c.world.trees {
		must(!t.running || l.Slot == 0 || l.Slot != t.lease.Slot, "trees: a slot is not lent again while a process of its last tree lives", l.ID, mark)
	}
}

func (c *checker) checkTrees() {
	for mark, t := range c.world.trees {
		must(!t.running || c.leases[t.lease.ID] != nil, "trees: a lease lasts as long as any process of its command", mark)
	}
	for id, g := range c.leases {
		for _, t := range g.trees {
			must(t.searching || !g.abandoned(t), "trees: the strays of an abandoned tree are ended", id)
		}
	}
}
