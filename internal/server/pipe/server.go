// Package pipe serves protocol 1 on the broker's Unix socket or named pipe.
package pipe

import (
	"context"
	"errors"
	"net"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/offstage-dev/offstage/internal/broker"
	"github.com/offstage-dev/offstage/internal/broker/logfile"
	"github.com/offstage-dev/offstage/internal/server/wire"
	"github.com/offstage-dev/offstage/internal/system/ipc"
	"github.com/offstage-dev/offstage/protocol"
)

const (
	// MaxConnections is how many clients may be connected at once.
	MaxConnections = 4096
	// writeTimeout is how long a client may leave a reply unread.
	writeTimeout = 5 * time.Second
)

// FeaturesWithout returns the features that hello lists, except for one.
func FeaturesWithout(omitted string) []string {
	return slices.DeleteFunc(slices.Clone(features), func(feature string) bool { return feature == omitted })
}

// Server serves one listener. Set its exported fields, then call Serve.
type Server struct {
	Broker *broker.Broker
	Log    *logfile.Log
	HTTP   protocol.HTTP
	// SharingHTTP, if set, is called before a client is told the HTTP address.
	SharingHTTP func()
	// Stop shuts the broker down and ends its leases. Restart ends only its process, leaving the leases to
	// the next broker. Each returns when the op may be answered. Each must cause Serve's context to end,
	// unless Restart returns an error.
	Stop    func(force bool) (remaining []string, err error)
	Restart func() error
	// Arrived, if set, is called with each client's pid before its first request is read.
	Arrived func(pid int)

	connections, overflowing atomic.Int64
	overflow                 overflow
}

// Serve accepts clients until l is closed, and serves them until ctx ends. It returns once their outstanding
// replies have been sent.
func (s *Server) Serve(ctx context.Context, l net.Listener) {
	var clients sync.WaitGroup
	defer clients.Wait()
	// Reserve one file descriptor, so that if they run out we can still accept a client and tell it why it
	// cannot be served.
	reserve, _ := os.Open(os.DevNull)
	defer func() { _ = reserve.Close() }()
	for {
		conn, err := l.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			cause := err
			_ = reserve.Close()
			conn, err = l.Accept()
			if reserve, _ = os.Open(os.DevNull); err != nil {
				time.Sleep(100 * time.Millisecond)
				continue
			}
			if reserve == nil {
				if c := s.admitOnlyStop(conn, protocol.Errorf(protocol.Unavailable,
					"the broker is out of file descriptors, and keeps its leases; raise its limit (ulimit -n): %v", cause)); c != nil {
					clients.Go(func() { c.serve(ctx) })
				}
				reserve, _ = os.Open(os.DevNull)
				continue
			}
		}
		s.admit(ctx, conn, &clients)
	}
}

func (s *Server) admit(ctx context.Context, conn net.Conn, clients *sync.WaitGroup) {
	pid, err := ipc.PeerPID(conn)
	if err != nil {
		s.reject(conn, protocol.Errorf(protocol.Unauthorized, "this broker serves one user: %v", err))
		return
	}
	if s.connections.Load() < MaxConnections {
		s.connections.Add(1)
		c := &connection{server: s, conn: conn, pid: pid, session: s.Broker.Connect(pid)}
		clients.Go(func() {
			defer s.connections.Add(-1)
			if s.Arrived != nil {
				s.Arrived(pid)
			}
			c.serve(ctx)
		})
		return
	}
	full := protocol.Errorf(protocol.Unavailable, "the broker is at its limit of %d connections", MaxConnections)
	if s.overflowing.Load() >= maxOverflow {
		s.reject(conn, full)
		return
	}
	s.overflowing.Add(1)
	clients.Go(func() {
		defer s.overflowing.Add(-1)
		if c := s.admitOnlyStop(conn, full); c != nil {
			c.serve(ctx)
		}
	})
}

// admitOnlyStop returns a connection if the client wants to stop the broker. Otherwise it rejects the client
// and returns nil.
func (s *Server) admitOnlyStop(conn net.Conn, why *protocol.Error) *connection {
	if pid, err := ipc.PeerPID(conn); err == nil {
		if read, ok := s.overflow.wantsToStop(conn, pid); ok {
			return &connection{server: s, conn: conn, pid: pid, session: s.Broker.Connect(pid), readAhead: read}
		}
	}
	s.reject(conn, why)
	return nil
}

func (s *Server) reject(conn net.Conn, why *protocol.Error) {
	s.Log.Printf("a client was turned away: %s", why.Message)
	_ = conn.SetWriteDeadline(time.Now().Add(100 * time.Millisecond))
	_, _ = conn.Write(wire.Reply(nil, nil, why))
	_ = conn.Close()
}
