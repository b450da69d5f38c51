package broker

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"

	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/internal/shim"
	"github.com/offstage-dev/offstage/internal/system/proc"
	"github.com/offstage-dev/offstage/internal/util/text"
	"github.com/offstage-dev/offstage/protocol"
)

// Session represents a client's connection, which can keep leases.
type Session struct {
	b   *Broker
	as  *Access
	pid int
	// ancestors caches its result, since a client may queue thousands of requests.
	ancestors func() []int
	// These fields are used only by the loop.
	id   lease.ConnID
	name string
}

// Connect begins a session for a process, or for pid 0 if it is not known.
func (a *Access) Connect(pid int) *Session {
	s := &Session{b: a.b, as: a, pid: pid, ancestors: sync.OnceValue(func() []int { return proc.Ancestors(pid) })}
	a.b.do(func() {
		a.b.lastConn++
		s.id, a.b.sessions[a.b.lastConn] = a.b.lastConn, s
		if a.caller.Name == "" {
			a.b.log.Printf("connection %d opened by process %d", s.id, pid)
		} else {
			a.note("opened connection %d", s.id)
		}
	})
	return s
}

// Close withdraws the session's requests, and releases its leases.
func (s *Session) Close() {
	s.b.do(func() {
		delete(s.b.sessions, s.id)
		s.b.log.Printf("connection %d closed", s.id)
		s.b.step(lease.Disconnect{Conn: s.id})
	})
}

// Rename sets the session's name in status.
func (s *Session) Rename(name string) {
	s.b.do(func() {
		if name != s.name {
			s.name = name
			s.b.log.Printf("connection %d is %s", s.id, text.Clip(name, 80))
		}
	})
}

// Lease asks for a lease. The request is queued before the request of any later call.
func (s *Session) Lease(r protocol.LeaseRequest) Pending {
	return s.acquire(lease.Request{LeaseRequest: r})
}

func (s *Session) acquire(r lease.Request) Pending {
	r.Client = s.pid
	if r.Browser != nil {
		r.Secret = rand.Text()
	}
	r.OtherNetwork = s.pid != 0 && (r.Ports > 0 || r.Browser != nil) && proc.InOtherNetwork(s.pid)
	if s.pid != 0 && (r.Wait || r.WaitMS > 0) {
		r.Ancestors = s.ancestors()
	}
	return s.as.ask(func(t lease.Ticket) lease.Event {
		r.Conn = s.id
		return lease.Acquire{Ticket: t, Request: r}
	})
}

// Attach makes the session one more keeper of a lease.
func (s *Session) Attach(ctx context.Context, id lease.ID) (protocol.Grant, error) {
	return s.attach(ctx, lease.Attach{Lease: id})
}

// AttachWithLog is like Attach, and also gives the lease a log if it has none.
func (s *Session) AttachWithLog(ctx context.Context, id lease.ID) (protocol.Grant, error) {
	grant, err := s.attach(ctx, lease.Attach{Lease: id, Log: true})
	if err == nil {
		err = s.b.folders.prepareLog(id)
	}
	return grant, err
}

func (s *Session) attach(ctx context.Context, e lease.Attach) (protocol.Grant, error) {
	return s.b.grant(s.as.call(ctx, func(t lease.Ticket) lease.Event {
		e.Ticket, e.Conn, e.Client = t, s.id, s.pid
		return e
	}))
}

// Release drops the session as a lease's keeper.
func (s *Session) Release(ctx context.Context, id lease.ID) error {
	_, err := s.as.call(ctx, func(t lease.Ticket) lease.Event {
		s.b.noticeExits(id)
		return lease.Release{Ticket: t, Conn: s.id, Lease: id}
	})
	return err
}

// Hold makes a process a lease's keeper.
func (s *Session) Hold(ctx context.Context, r protocol.HoldRequest) error {
	hold := lease.Hold{Lease: lease.ID(r.Lease), Holder: lease.Holder{Process: lease.Process{PID: r.PID}}}
	var p *proc.Process
	pid, err := proc.TranslatePID(s.pid, r.PID)
	if err == nil {
		p, err = proc.Open(pid)
	}
	switch {
	case errors.Is(err, proc.ErrHidden):
		return protocol.Errorf(protocol.Unsupported, "the broker runs in a pid namespace from which it cannot see this process; "+
			"run `offstage stop` and start the broker outside the sandbox, or set OFFSTAGE_HOME to use another broker")
	case errors.Is(err, proc.ErrGone):
		hold.Gone = true
	case err != nil:
		s.b.log.Printf("cannot watch process %d: %v", r.PID, err)
		return protocol.Errorf(protocol.Unavailable, "cannot watch process %d: %v", r.PID, err)
	default:
		hold.Holder = lease.Holder{Process: lease.Process(p.ID()), Shim: r.Shim && shim.Is(p)}
	}
	if hold.Holder.Shim {
		if runner, err := proc.Open(s.pid); err == nil {
			hold.Runner = lease.Process(runner.ID())
			_ = runner.Close()
		}
		hold.Tree = toTree(shim.TreeOf(p, proc.ID(hold.Runner), s.b.folders.of(hold.Lease)))
	}
	_, err = s.as.call(ctx, func(t lease.Ticket) lease.Event {
		if !hold.Gone {
			s.b.watch(p)
		}
		hold.Ticket, hold.Conn = t, s.id
		return hold
	})
	return err
}
