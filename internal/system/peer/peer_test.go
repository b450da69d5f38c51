//go:build linux || windows

package peer

import (
	"net"
	"runtime"
	"testing"
)

// connect connects to a new listener on host, and returns the client's end and the connection as the listener sees it.
func connect(t *testing.T, host string) (net.Conn, Conn) {
	t.Helper()
	listener, err := net.Listen("tcp", net.JoinHostPort(host, "0"))
	if err != nil && host == "::1" {
		t.Skip("this machine has no IPv6")
	}
	check(t, err)
	defer listener.Close()
	client, err := net.Dial("tcp", listener.Addr().String())
	check(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client, accept(t, listener)
}

func accept(t *testing.T, listener net.Listener) Conn {
	t.Helper()
	server, err := listener.Accept()
	check(t, err)
	t.Cleanup(func() { _ = server.Close() })
	return Parse(server.LocalAddr().String(), server.RemoteAddr().String())
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestOurOwnConnectionIsAdmitted(t *testing.T) {
	for _, host := range []string{"127.0.0.1", "::1"} {
		t.Run(host, func(t *testing.T) {
			if host == "::1" && runtime.GOOS == "windows" {
				t.Skip("Wine 8 lists no owners for IPv6 sockets")
			}
			_, conn := connect(t, host)
			if user, err := conn.Owner(); user != self() {
				t.Errorf("the owner is %q, and not %q: %v", user, self(), err)
			}
			check(t, Policy{}.Check(conn, nil))
		})
	}
}

func TestOnlyAnyAdmitsAConnectionWithNoOwner(t *testing.T) {
	anyone, err := NewPolicy([]string{string(self()), Anyone})
	check(t, err)
	for _, conn := range []Conn{Parse("127.0.0.1:1", "127.0.0.1:2"), Parse("<nil>", "")} {
		if (Policy{}).Check(conn, nil) == nil {
			t.Errorf("%v was admitted", conn)
		}
		check(t, anyone.Check(conn, nil))
	}
}

func TestAnUnknownNameIsRefused(t *testing.T) {
	if _, err := NewPolicy([]string{"no such user"}); err == nil {
		t.Error("the name was accepted")
	}
}
