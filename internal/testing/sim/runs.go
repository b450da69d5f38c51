package sim

import (
	"fmt"
	"slices"

	"github.com/offstage-dev/offstage/internal/lease"
)

// This file simulates `offstage run`: a runner, its shims, and the process tree of its command.

// tree is one command. It is forgotten once its runner, its shims and its processes have all gone.
type tree struct {
	lease   lease.Record
	runner  int
	shims   []int
	running bool // some process of the command is alive
}

func (s *sim) spawn(shim bool) lease.Holder {
	h := lease.Holder{Process: lease.Process{Boot: "boot", PID: s.newID()}, Shim: shim}
	s.world.processes[h.PID] = h
	return h
}

// run starts a command under a lease. The command begins only once its first shim is known to hold the lease.
func (s *sim) run() {
	id, conn := s.someLease()
	b, g := s.broker, s.check.leases[id]
	if g == nil || conn == 0 {
		return
	}
	if b.runners[conn] == 0 {
		b.runners[conn] = s.spawn(false).PID
		s.world.runners[b.runners[conn]] = true
	}
	runner, alive := s.world.processes[b.runners[conn]]
	if !alive {
		return
	}
	t, mark := &tree{lease: g.Record, runner: runner.PID}, fmt.Sprint("command ", s.newID())
	s.world.trees[mark] = t
	for i := range 1 + s.IntN(2) {
		if s.broker != b {
			return
		}
		shim := s.spawn(true)
		t.shims, b.watched[shim.PID] = append(t.shims, shim.PID), true
		s.step(lease.Hold{Lease: id, Conn: conn, Holder: shim, Runner: runner.Process, Tree: lease.Tree{Mark: mark}, Ticket: s.ticket(func(lease.Reply) {
			s.check.acknowledgeHold(id, shim.PID)
			t.running = t.running || i == 0 && s.world.isAlive(shim.PID)
		})})
	}
}

// killRun kills some of a command's shims and perhaps its runner. It does so after a while, when there may be no
// broker to notice.
func (s *sim) killRun() {
	if mark, ok := someKey(s, s.world.trees); ok {
		t := s.world.trees[mark]
		s.after(s.span(s.plan.gap), func() {
			for _, pid := range append([]int{t.runner}, t.shims...) {
				if s.chance(0.7) {
					s.kill(pid)
				}
			}
		})
	}
}

// exit ends a process in good order, so a shim first ends its command.
func (s *sim) exit(pid int) {
	for _, t := range s.world.trees {
		if s.world.isAlive(pid) && slices.Contains(t.shims, pid) {
			t.running = false
		}
	}
	s.kill(pid)
}

func (s *sim) kill(pid int) {
	h, alive := s.world.processes[pid]
	if !alive {
		return
	}
	s.log("process %d has gone", pid)
	delete(s.world.processes, pid)
	if b := s.broker; b != nil {
		if b.watched[pid] {
			delete(b.watched, pid)
			s.report(lease.Exited{Process: h.Process})
		}
		if conn := b.connOf(pid); conn != 0 {
			delete(b.conns, conn)
			s.report(lease.Disconnect{Conn: conn})
		}
	}
	for _, mark := range keys(s.world.trees) {
		switch t := s.world.trees[mark]; {
		case slices.ContainsFunc(t.shims, s.world.isAlive):
		case !s.world.isAlive(t.runner) && !t.running:
			delete(s.world.trees, mark)
		case slices.Contains(t.shims, pid):
			s.after(s.delay(), func() { s.finishRun(t) })
		}
	}
}

// connOf returns a runner's open connection, or 0.
func (b *broker) connOf(pid int) lease.ConnID {
	for conn, runner := range b.runners {
		if runner == pid && b.conns[conn] {
			return conn
		}
	}
	return 0
}

// finishRun is what a runner does once its shims have gone: it ends any strays, releases its lease and exits.
func (s *sim) finishRun(t *tree) {
	if !s.world.isAlive(t.runner) {
		return
	}
	t.running = false
	if b := s.broker; b != nil && b.connOf(t.runner) != 0 {
		s.releaseBy(t.lease.ID, b.connOf(t.runner))
	}
	s.exit(t.runner)
}

// endOwnStrays keeps a runner's side of the contract, which is to release a lease only after ending the strays.
func (s *sim) endOwnStrays(id lease.ID, runner int) {
	for _, t := range s.world.trees {
		if t.lease.ID == id && t.runner == runner && !s.world.isAlive(t.shims[0]) {
			t.running = false
		}
	}
}

// rejoinRunners makes most runners connect to a new broker, and attach to their leases again.
func (s *sim) rejoinRunners() {
	b := s.broker
	for _, mark := range keys(s.world.trees) {
		if t := s.world.trees[mark]; s.chance(0.8) {
			s.later(s.delay(), func() {
				if !s.world.isAlive(t.runner) {
					return
				}
				conn := b.connOf(t.runner)
				if conn == 0 {
					conn = lease.ConnID(s.newID())
					b.conns[conn], b.runners[conn] = true, t.runner
				}
				s.step(lease.Attach{Lease: t.lease.ID, Conn: conn, Client: t.runner, Ticket: s.ticket(nil)})
			})
		}
	}
}

func (s *sim) endStrays(e lease.EndStrays) {
	s.background(func(error) lease.Event {
		ended := lease.StraysEnded{Lease: e.Lease, Mark: e.Tree.Mark}
		if t := s.world.trees[e.Tree.Mark]; t != nil && t.running {
			t.running, ended.Count = false, 1
		}
		return ended
	})
}
