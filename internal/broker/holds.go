package broker

import (
	"errors"
	"fmt"

	"github.com/offstage-dev/offstage/internal/browser"
	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/internal/shim"
	"github.com/offstage-dev/offstage/internal/system/proc"
)

// watch takes ownership of a process's handle, and reports the process's exit to the machine.
func (b *Broker) watch(p *proc.Process) {
	id := lease.Process(p.ID())
	if b.processes[id] != nil {
		_ = p.Close()
		return
	}
	b.processes[id] = p
	go func() {
		if p.Wait() == nil {
			b.do(func() { b.exited(id) })
		}
	}()
}

func (b *Broker) unwatch(id lease.Process) {
	if p := b.processes[id]; p != nil {
		delete(b.processes, id)
		_ = p.Close()
	}
}

func (b *Broker) exited(id lease.Process) {
	b.unwatch(id)
	b.step(lease.Exited{Process: id})
}

// noticeExits reports the lease's holders that have already exited to the machine. A client may see a holder
// exit before our watcher does, and its next request must not be handled as if the holder were still running.
func (b *Broker) noticeExits(id lease.ID) {
	for _, h := range b.machine.HoldsOf(id) {
		if p := b.processes[h.Process]; p != nil && p.Exited() {
			b.exited(h.Process)
		}
	}
}

// rewatch watches the stored leases' holders that are still running, and updates the leases' trees.
func (b *Broker) rewatch(leases []lease.Record) (alive []lease.Process, err error) {
	for i, l := range leases {
		leases[i].Trees = b.storedTrees(l)
		for _, h := range l.Survivors() {
			p, err := proc.Reopen(proc.ID(h.Process))
			if errors.Is(err, proc.ErrGone) {
				continue
			} else if err != nil {
				// Treating the process as gone would give its slot and ports to another lease.
				return nil, fmt.Errorf("cannot watch process %d, which holds lease %d: %w", h.PID, l.ID, err)
			}
			b.watch(p)
			alive = append(alive, h.Process)
		}
	}
	return alive, nil
}

func (b *Broker) endTree(id lease.Process) {
	p := b.processes[id]
	if p == nil {
		return
	}
	b.workers.Go(func() {
		if err := shim.End(p); err != nil && !p.Exited() {
			b.log.Printf("cannot end the command under process %d: %v", id.PID, err)
		}
	})
}

func (b *Broker) keep(e lease.Keep) {
	holders := make([]proc.ID, len(e.Holders))
	for i, h := range e.Holders {
		holders[i] = proc.ID(h)
	}
	if e.Desktop != "" {
		b.desktops.Keep(e.Desktop, holders, e.Until)
	}
	if keeper, ok := b.allocator.(browser.Keeper); ok && e.Surface != "" {
		keeper.Keep(string(e.Surface), holders, e.Until)
	}
}
