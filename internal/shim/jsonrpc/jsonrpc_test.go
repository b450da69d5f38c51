package jsonrpc

import (
	"errors"
	"io"
	"net"
	"net/rpc"
	standard "net/rpc/jsonrpc"
	"strings"
	"testing"
)

type Service struct{ entered, proceed chan struct{} }

func (Service) Double(n int, result *int) error   { *result = 2 * n; return nil }
func (Service) Nothing(struct{}, *[]string) error { return nil }
func (Service) Fail(text string, _ *int) error    { return errors.New(text) }
func (Service) Unsuitable()                       {}

func (s Service) Block(int, *int) error {
	close(s.entered)
	<-s.proceed
	return nil
}

type caller interface {
	Call(method string, args, result any) error
	io.Closer
}

// Brokers and shims of earlier releases use the standard library's client and server.
func TestEitherEndMayBeTheStandardLibrary(t *testing.T) {
	ourServer := func(s Service, conn net.Conn) { Services{"S1": s}.Serve(conn) }
	theirServer := func(s Service, conn net.Conn) {
		server := rpc.NewServer()
		_ = server.RegisterName("S1", s)
		server.ServeCodec(standard.NewServerCodec(conn))
	}
	ourClient := func(conn net.Conn) caller { return NewClient(conn) }
	theirClient := func(conn net.Conn) caller { return standard.NewClient(conn) }
	for name, ends := range map[string]struct {
		serve func(Service, net.Conn)
		dial  func(net.Conn) caller
	}{"neither": {ourServer, ourClient}, "client": {ourServer, theirClient}, "server": {theirServer, ourClient}} {
		t.Run(name, func(t *testing.T) {
			near, far := net.Pipe()
			service := Service{make(chan struct{}), make(chan struct{})}
			defer close(service.proceed)
			go ends.serve(service, far)
			c := ends.dial(near)
			blocked := make(chan error)
			go func() { blocked <- c.Call("S1.Block", 0, new(int)) }()
			<-service.entered

			var n int
			if err := c.Call("S1.Fail", "no luck", &n); err == nil || err.Error() != "no luck" {
				t.Errorf("a method's error arrived as %v", err)
			}
			for _, method := range []string{"S1.Missing", "S1.Unsuitable"} {
				if err := c.Call(method, 0, &n); err == nil || !strings.HasPrefix(err.Error(), NoMethod) {
					t.Errorf("%s: %v", method, err)
				}
			}
			if c.Call("S1.Double", "text", &n) == nil || c.Call("S2.Double", 1, &n) == nil {
				t.Error("a call with the wrong argument or service succeeded")
			}
			if err := c.Call("S1.Nothing", struct{}{}, new([]string)); err != nil {
				t.Errorf("an empty result: %v", err)
			}
			if err := c.Call("S1.Double", 21, &n); err != nil || n != 42 {
				t.Errorf("got %d, %v", n, err)
			}

			_ = far.Close()
			for _, err := range []error{<-blocked, c.Call("S1.Double", 1, &n)} {
				if _, answered := errors.AsType[ServerError](err); err == nil || answered {
					t.Errorf("a call on a lost connection returned %v", err)
				}
			}
			if c.Close() != nil || c.Close() == nil {
				t.Error("only the first Close should succeed")
			}
		})
	}
}
