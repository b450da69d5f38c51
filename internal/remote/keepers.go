package remote

import (
	"context"
	"os"
	"sync"
	"time"

	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/internal/shim"
	"github.com/offstage-dev/offstage/internal/system/proc"
	"github.com/offstage-dev/offstage/protocol"
)

// The machine sees only one connection. One ticket serves for every request, because only a Hold's reply is read, and
// it comes in the same step.
const (
	conn   lease.ConnID = 1
	ticket lease.Ticket = 1
)

// keepers tracks what keeps a loan on this machine. It holds one empty lease in a lease machine of its own, and
// carries out that machine's effects, so a loan follows the same rules as a local lease.
type keepers struct {
	folder string        // the loan's folder
	ended  chan struct{} // closed when the machine has ended the lease

	mu        sync.Mutex
	machine   *lease.Machine
	id        lease.ID // the lease's id in machine, which is not its id at the broker
	processes map[lease.Process]*proc.Process
	exempt    map[string]proc.Exempt // by a tree's mark: the processes that are not that tree's strays
}

// newKeepers returns keepers that consist of the client's connection.
func newKeepers(folder string) *keepers {
	k := &keepers{
		folder: folder, ended: make(chan struct{}), machine: lease.New(lease.Config{Max: 1}),
		processes: map[lease.Process]*proc.Process{}, exempt: map[string]proc.Exempt{},
	}
	_ = k.step(lease.Restore{})
	_ = k.step(lease.Acquire{Ticket: ticket, Request: lease.Request{Conn: conn, LeaseRequest: protocol.LeaseRequest{Desktop: new(false)}}})
	_ = k.step(lease.Opened{Lease: k.id})
	return k
}

// step gives the machine an event and carries out the effects. It returns the machine's refusal, if there is one.
// The caller must hold k.mu. No Tick is ever needed, because the lease has no TTL.
func (k *keepers) step(event lease.Event) (refusal error) {
	for _, effect := range k.machine.Step(time.Now(), event).Effects {
		switch e := effect.(type) {
		case lease.Reply:
			if e.Err != nil {
				refusal = e.Err
			}
		case lease.Open:
			k.id = e.Lease.ID
		case lease.Close:
			close(k.ended)
		case lease.Unwatch:
			k.unwatch(e.Process)
		case lease.EndTree:
			_ = shim.End(k.processes[e.Shim])
		case lease.EndStrays:
			go k.endStrays(e.Tree, k.exempt[e.Tree.Mark])
		}
	}
	return refusal
}

// post is like step, but takes the lock itself.
func (k *keepers) post(event lease.Event) {
	k.mu.Lock()
	defer k.mu.Unlock()
	_ = k.step(event)
}

func (k *keepers) disconnect() { k.post(lease.Disconnect{Conn: conn}) }

func (k *keepers) revoke() { k.post(lease.End{Ticket: ticket, Lease: k.id}) }

// release removes the connection from the keepers, and reports whether a held process still keeps the lease.
func (k *keepers) release() (stillHeld bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for id, p := range k.processes {
		if p.Exited() { // the client may see its shim exit before our watcher does
			k.exited(id)
		}
	}
	_ = k.step(lease.Release{Ticket: ticket, Conn: conn, Lease: k.id})
	return len(k.machine.HoldsOf(k.id)) > 0
}

// hold makes a process a keeper, and takes ownership of its handle. The process is treated as a shim only if the
// client says that it is one and it really is.
func (k *keepers) hold(p *proc.Process, claimsShim bool) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	hold := lease.Hold{Ticket: ticket, Conn: conn, Lease: k.id, Holder: lease.Holder{Process: lease.Process(p.ID()), Shim: claimsShim && shim.Is(p)}}
	if hold.Holder.Shim {
		runner := clientID()
		tree := shim.TreeOf(p, runner, k.folder)
		hold.Runner, hold.Tree = lease.Process(runner), lease.Tree{Mark: tree.Mark, Session: tree.Session, KeepDaemons: tree.KeepDaemons}
		k.exempt[tree.Mark] = shim.ExemptBrokerOf(p)
	}
	k.watch(p)
	return k.step(hold)
}

func (k *keepers) watch(p *proc.Process) {
	id := lease.Process(p.ID())
	if k.processes[id] != nil {
		_ = p.Close()
		return
	}
	k.processes[id] = p
	go func() {
		if p.Wait() == nil {
			k.mu.Lock()
			defer k.mu.Unlock()
			k.exited(id)
		}
	}()
}

func (k *keepers) unwatch(id lease.Process) {
	if p := k.processes[id]; p != nil {
		delete(k.processes, id)
		_ = p.Close()
	}
}

func (k *keepers) exited(id lease.Process) {
	k.unwatch(id)
	_ = k.step(lease.Exited{Process: id})
}

func (k *keepers) endStrays(t lease.Tree, exempt proc.Exempt) {
	var shims []proc.ID
	for _, p := range t.Shims {
		shims = append(shims, proc.ID(p))
	}
	shim.Tree{Mark: t.Mark, Session: t.Session, KeepDaemons: t.KeepDaemons}.EndStrays(context.Background(), shims, k.folder, false, exempt)
	k.post(lease.StraysEnded{Lease: k.id, Mark: t.Mark})
}

// clientID identifies the process that started this one.
func clientID() proc.ID {
	p, err := proc.Open(os.Getppid())
	if err != nil {
		return proc.ID{}
	}
	defer p.Close()
	return p.ID()
}
