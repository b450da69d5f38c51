package control

import (
	"context"
	"net"
	"net/rpc"
	"net/rpc/jsonrpc"
	"os"
	"sync"
	"time"

	"github.com/offstage-dev/offstage/internal/ipc"
	"github.com/offstage-dev/offstage/internal/proc"
)

// Server is the shim's end of the channel.
type Server struct {
	dir      string
	name     string
	service  any
	listener net.Listener
	exiting  chan struct{}
	last     string         // why it exits; read it only once exiting is closed
	serving  sync.WaitGroup // brokers' connections

	mu      sync.Mutex
	brokers int
	tenants Tenants
	// period ends, and is replaced, whenever brokers or tenants change.
	period    context.Context
	endPeriod context.CancelFunc
}

// Serve answers brokers with service's methods, under name. Dir is the shim's one argument.
func Serve(dir, name string, service any) (*Server, error) {
	listener, err := listen(dir)
	if err != nil {
		return nil, err
	}
	s := &Server{dir: dir, name: name, service: service, listener: listener, exiting: make(chan struct{})}
	s.period, s.endPeriod = context.WithCancel(context.Background())
	go s.accept()
	return s, nil
}

func (s *Server) change(apply func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	apply()
	s.endPeriod()
	s.period, s.endPeriod = context.WithCancel(context.Background())
}

func (s *Server) accept() {
	for {
		conn, err := s.listener.Accept()
		if err != nil {
			return
		}
		if _, err := ipc.PeerPID(conn); err != nil {
			_ = conn.Close()
			continue
		}
		s.change(func() { s.brokers++ })
		s.serving.Add(1)
		b := &broker{Conn: conn, server: s, left: make(chan struct{})}
		methods := rpc.NewServer()
		if methods.RegisterName("Shim1", common{b}) != nil || methods.RegisterName(s.name, s.service) != nil {
			panic("bug: a shim's service has no methods that can be called")
		}
		go methods.ServeCodec(jsonrpc.NewServerCodec(b))
	}
}

// broker is one broker's connection. It notes the broker's going at once,
// where the RPC server would first wait for the calls in flight.
type broker struct {
	net.Conn
	server *Server
	once   sync.Once
	left   chan struct{}
}

func (b *broker) Read(p []byte) (int, error) {
	n, err := b.Conn.Read(p)
	if err != nil {
		b.once.Do(func() {
			close(b.left)
			b.server.change(func() { b.server.brokers-- })
			b.server.serving.Done()
		})
	}
	return n, err
}

// common is the service that every shim has.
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

func (c common) AwaitExit(_ None, last *string) error {
	select {
	case <-c.b.server.exiting:
		*last = c.b.server.last
	case <-c.b.left:
	}
	return nil
}

// Keep replaces the shim's tenants.
func (s *Server) Keep(t Tenants) { s.change(func() { s.tenants = t }) }

// Abandoned returns a channel that is closed once no broker is connected, the
// tenants have gone, and then settle has returned with both still so. Settle is
// where a shim lingers; its context ends if a broker returns.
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
			s.mu.Lock()
			still := period.Err() == nil
			if still {
				_ = s.listener.Close()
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

// Exit is a shim's last act, once its tree has gone. It removes the shim's
// folder, and tells the broker the cause if there is one.
func (s *Server) Exit(cause error) {
	_ = s.listener.Close()
	_ = os.RemoveAll(s.dir)
	if cause != nil {
		s.last = cause.Error()
	}
	close(s.exiting)
	heard := make(chan struct{})
	go func() { s.serving.Wait(); close(heard) }()
	select {
	case <-heard: // a broker hangs up once it has been told
	case <-time.After(time.Second):
	}
}
