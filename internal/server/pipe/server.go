// Package pipe is the front door that speaks protocol 1.
package pipe

import (
	"context"
	"errors"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/offstage-dev/offstage/internal/broker"
	"github.com/offstage-dev/offstage/internal/ipc"
	"github.com/offstage-dev/offstage/internal/logfile"
	"github.com/offstage-dev/offstage/internal/server/wire"
	"github.com/offstage-dev/offstage/protocol"
)

const (
	// MaxConnections is how many clients may be connected at once.
	MaxConnections = 4096
	// writePatience is how long a client may leave a reply unread.
	writePatience = 5 * time.Second
)

// Server serves one listener. Set its exported fields, then call Serve.
type Server struct {
	Broker *broker.Broker
	Log    *logfile.Log
	HTTP   protocol.HTTP
	// Stop ends the broker for good, and Restart only its process. Each returns
	// when the op may be answered, and must lead to the end of Serve's context,
	// unless it is a Restart that fails.
	Stop, Restart func() error

	connections atomic.Int64
}

// Serve accepts clients until l is closed, and serves them until ctx ends. It
// returns when they have been sent what they were due.
func (s *Server) Serve(ctx context.Context, l net.Listener) {
	var clients sync.WaitGroup
	defer clients.Wait()
	// One descriptor is kept back, to tell a client why it cannot be served when there are no more.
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
				s.turnAway(conn, protocol.Errorf(protocol.Unavailable,
					"the broker is out of file descriptors, and keeps its leases; raise its limit (ulimit -n): %v", cause))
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
		s.turnAway(conn, protocol.Errorf(protocol.Unauthorized, "this broker serves one user: %v", err))
		return
	}
	if s.connections.Load() >= MaxConnections {
		s.turnAway(conn, protocol.Errorf(protocol.Unavailable, "the broker is at its limit of %d connections", MaxConnections))
		return
	}
	s.connections.Add(1)
	c := &connection{server: s, conn: conn, pid: pid, session: s.Broker.Connect(pid)}
	clients.Go(func() {
		defer s.connections.Add(-1)
		c.serve(ctx)
	})
}

func (s *Server) turnAway(conn net.Conn, why *protocol.Error) {
	s.Log.Printf("a client was turned away: %s", why.Message)
	_ = conn.SetWriteDeadline(time.Now().Add(100 * time.Millisecond))
	_, _ = conn.Write(wire.Reply(nil, nil, why))
	_ = conn.Close()
}
