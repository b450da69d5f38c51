package broker

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"

	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/internal/proc"
	"github.com/offstage-dev/offstage/internal/shim"
	"github.com/offstage-dev/offstage/internal/text"
	"github.com/offstage-dev/offstage/protocol"
)

// Session is a client's connection, as a keeper of leases.
type Session struct {
	b   *Broker
	pid int
	// ancestors is asked once, since a client may queue thousands of requests.
	ancestors func() []int
	// These belong to the loop.
	id   lease.ConnID
	name string
}

// Connect begins a session for a process, or for pid 0 if it is not known.
func (b *Broker) Connect(pid int) *Session {
	s := &Session{b: b, pid: pid, ancestors: sync.OnceValue(func() []int { return proc.Ancestors(pid) })}
	b.do(func() {
		b.lastConn++
		s.id, b.sessions[b.lastConn] = b.lastConn, s
		b.log.Printf("connection %d opened by process %d", s.id, pid)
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

// Lease asks for a lease. The request has its place in the queue before any later call's.
func (s *Session) Lease(r protocol.LeaseRequest) Pending {
	return s.acquire(lease.Request{LeaseRequest: r})
}

func (s *Session) acquire(r lease.Request) Pending {
	r.Client = s.pid
	if r.Browser != nil {
		r.Secret = rand.Text()
	}
	if s.pid != 0 && (r.Wait || r.WaitMS > 0) {
		r.Ancestors = s.ancestors()
	}
	return s.b.ask(func(t lease.Ticket) lease.Event {
		r.Conn = s.id
		return lease.Acquire{Ticket: t, Request: r}
	})
}

// Attach makes the session one more keeper of a lease.
func (s *Session) Attach(ctx context.Context, id lease.ID) (protocol.Grant, error) {
	return s.b.grant(s.b.call(ctx, func(t lease.Ticket) lease.Event { return lease.Attach{Ticket: t, Conn: s.id, Lease: id, Client: s.pid} }))
}

// Release drops the session as a lease's keeper.
func (s *Session) Release(ctx context.Context, id lease.ID) error {
	_, err := s.b.call(ctx, func(t lease.Ticket) lease.Event {
		s.b.noticeExits(id)
		return lease.Release{Ticket: t, Conn: s.id, Lease: id}
	})
	return err
}

// Hold makes a process a lease's keeper.
func (s *Session) Hold(ctx context.Context, r protocol.HoldRequest) error {
	hold := lease.Hold{Lease: lease.ID(r.Lease), Holder: lease.Holder{Process: lease.Process{PID: r.PID}}}
	p, err := proc.Open(r.PID)
	switch {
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
	}
	_, err = s.b.call(ctx, func(t lease.Ticket) lease.Event {
		if !hold.Gone {
			s.b.watch(p)
		}
		hold.Ticket, hold.Conn = t, s.id
		return hold
	})
	return err
}
