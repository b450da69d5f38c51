// Package offstagetest gives a test a desktop, ports or a browser of its own.
//
//	func TestWindow(t *testing.T) {
//		t.Parallel()
//		desktop := offstagetest.Desktop(t)
//		cmd := exec.CommandContext(t.Context(), "xterm")
//		cmd.Env = desktop.Environ()
//		...
//	}
//
// Each call waits its turn, fails the test if it is refused, and gives its lease
// back when the test ends. If the test's process dies, the broker takes it back.
// A broker is started if none runs, for which offstaged must be on PATH.
package offstagetest

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/offstage-dev/offstage/client"
	"github.com/offstage-dev/offstage/internal/proc"
	"github.com/offstage-dev/offstage/protocol"
)

// releasePatience keeps a broker that hangs from holding up the end of a test.
const releasePatience = 30 * time.Second

// Lease is what a test was granted.
type Lease struct{ protocol.Grant }

// Environ returns the process's environment with the lease's variables, for exec.Cmd's Env.
// On Windows that does not choose the desktop: start the program through offstage exec.
func (l Lease) Environ() []string { return proc.Environ(l.Env) }

// Desktop leases a private desktop.
func Desktop(t testing.TB) Lease {
	t.Helper()
	return Take(t, protocol.LeaseRequest{AnySlot: true})
}

// Ports leases n free ports that no other lease has.
func Ports(t testing.TB, n int) []int {
	t.Helper()
	return Take(t, protocol.LeaseRequest{Desktop: new(false), AnySlot: true, Ports: n}).Ports
}

// Browser leases a headless throwaway browser.
func Browser(t testing.TB) protocol.Browser {
	t.Helper()
	return *Take(t, protocol.LeaseRequest{Browser: &protocol.BrowserRequest{Headless: true}}).Browser
}

// Take leases whatever a request asks for. A test that needs several things
// should ask for them together, as it then holds nothing while it waits.
func Take(t testing.TB, request protocol.LeaseRequest) Lease {
	t.Helper()
	if request.Wait = true; request.Tag == "" {
		request.Tag = t.Name()
	}
	c, err := client.Connect(t.Context(), client.Options{Name: "offstagetest"})
	if err != nil {
		t.Fatalf("offstage: %v", err)
	}
	grant, err := c.Lease(t.Context(), request)
	if err != nil {
		_ = c.Close()
		t.Fatalf("offstage: %v", err)
	}
	t.Cleanup(func() {
		defer c.Close()
		ctx, cancel := context.WithTimeout(context.Background(), releasePatience)
		defer cancel()
		switch err := c.Release(ctx, grant.Lease); {
		case err == nil:
		case errors.Is(err, client.ErrLost), errors.Is(err, protocol.NoLease):
			// That may be why the test failed. One that passed had what it needed.
			t.Logf("offstage: lease %d ended before the test did: %v", grant.Lease, err)
		default:
			t.Errorf("offstage: cannot give back lease %d: %v", grant.Lease, err)
		}
	})
	return Lease{grant}
}
