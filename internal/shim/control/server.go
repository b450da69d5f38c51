package control

import (
	"bytes"
	"context"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"github.com/offstage-dev/offstage/internal/shim/jsonrpc"
	"github.com/offstage-dev/offstage/internal/system/ipc"
	"github.com/offstage-dev/offstage/internal/system/proc"
)

// acceptDelay is how long a shim waits before it concludes that no broker has returned. The delay lets it accept
// a broker that connected while the shim was frozen.
const acceptDelay = 100 * time.Millisecond

// Server is the shim's end of the channel.
type Server struct {
	dir       string
	name      string
	service   any
	listeners []net.Listener
	exiting   chan struct{}
	reason    string // why the shim is exiting; read it only once exiting is closed

	mu      sync.Mutex
	brokers int
	tenants Tenants
	// period ends, and is replaced, whenever brokers or tenants change.
	period    context.Context
	endPeriod context.CancelFunc
}

// Serve starts answering brokers' RPC calls with the methods of service, which it registers under name. The dir
// parameter is the shim's folder, which the shim receives as its only argument.
func Serve(dir, name string, service any) (*Server, error) {
	listeners, err := listen(dir)
	if err != nil {
		return nil, err
	}
	s := &Server{dir: dir, name: name, service: service, listeners: listeners, exiting: make(chan struct{})}
	s.period, s.endPeriod = context.WithCancel(context.Background())
	for _, listener := range listeners {
		go s.accept(listener)
	}
	return s, nil
}

func (s *Server) change(apply func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	apply()
	s.endPeriod()
	s.period, s.endPeriod = context.WithCancel(context.Background())
}

func (s *Server) stopListening() {
	for _, listener := range s.listeners {
		_ = listener.Close()
	}
}

func (s *Server) accept(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		if _, err := ipc.PeerPID(conn); err != nil {
			_ = conn.Close()
			continue
		}
		s.change(func() { s.brokers++ })
		go s.serve(conn)
	}
}

// serve serves one connection, which counts as a broker's unless it turns out to be a stream.
func (s *Server) serve(conn net.Conn) {
	var first [1]byte
	n, _ := conn.Read(first[:])
	b := &broker{Conn: conn, in: io.MultiReader(bytes.NewReader(first[:n]), conn), server: s, left: make(chan struct{})}
	if streamer, ok := s.service.(Streamer); ok && first[0] == streamStart {
		b.leave()
		streamer.ServeStream(conn)
		return
	}
	jsonrpc.Services{"Shim1": common{b}, s.name: s.service}.Serve(b)
}

// broker is a connection from one broker. It records a disconnection as soon as a read fails, whereas the RPC
// server would first wait for the calls in flight.
type broker struct {
	net.Conn
	in     io.Reader
	server *Server
	once   sync.Once
	left   chan struct{}
}

func (b *broker) Read(p []byte) (int, error) {
	n, err := b.in.Read(p)
	if err != nil {
		b.leave()
	}
	return n, err
}

func (b *broker) leave() {
	b.once.Do(func() {
		close(b.left)
		b.server.change(func() { b.server.brokers-- })
	})
}

// common is the RPC service that every shim provides.
type common struct{ b *broker }

func (common) Identify(_ None, id *proc.ID) error {
	self, err := proc.Open(os.Getpid())
	if err != nil {
		return err
	}
	*id = self.ID()
	return self.Close()
}

func (c common) Keep(t Tenants, _ *None) error {
	c.b.server.Keep(t)
	return nil
}

func (c common) AwaitExit(_ None, reason *string) error {
	select {
	case <-c.b.server.exiting:
		*reason = c.b.server.reason
	case <-c.b.left:
	}
	return nil
}

// Keep replaces the shim's tenants.
func (s *Server) Keep(t Tenants) { s.change(func() { s.tenants = t }) }

// Abandoned returns a channel that is closed when the shim is no longer needed. That is when no broker is
// connected, the tenants have gone, and settle has then returned without either of those changing. A shim can
// delay its exit by blocking in settle, whose context ends if a broker connects or the tenants change.
func (s *Server) Abandoned(settle func(context.Context)) <-chan struct{} {
	abandoned := make(chan struct{})
	go func() {
		defer close(abandoned)
		for {
			s.mu.Lock()
			period, brokers, tenants := s.period, s.brokers, s.tenants
			s.mu.Unlock()
			if brokers > 0 {
				<-period.Done()
				continue
			}
			tenants.await(period)
			settle(period)
			Pause(period, acceptDelay)
			s.mu.Lock()
			still := period.Err() == nil
			if still {
				s.stopListening()
			}
			s.mu.Unlock()
			if still {
				return
			}
		}
	}()
	return abandoned
}

func (t Tenants) await(ctx context.Context) {
	for _, id := range t.Holders {
		if p, err := proc.Reopen(id); err == nil {
			stop := context.AfterFunc(ctx, func() { _ = p.Close() })
			_ = p.Wait()
			stop()
			_ = p.Close()
		}
	}
	Pause(ctx, time.Until(t.Until))
}

// Pause sleeps for d, or until ctx ends.
func Pause(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

// Exit is the last call that a shim makes, after its tree has ended. It removes the shim's folder, and reports
// cause to the broker if it is not nil.
func (s *Server) Exit(cause error) {
	s.stopListening()
	_ = os.RemoveAll(s.dir)
	if cause != nil {
		s.reason = cause.Error()
	}
	close(s.exiting)
	// A broker disconnects once it has received the cause.
	for overdue := time.After(time.Second); ; {
		s.mu.Lock()
		period, brokers := s.period, s.brokers
		s.mu.Unlock()
		if brokers == 0 {
			return
		}
		select {
		case <-period.Done():
		case <-overdue:
			return
		}
	}
}
