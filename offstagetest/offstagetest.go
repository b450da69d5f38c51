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
// On Linux, programs that the test left on its desktop are then disconnected.
// A broker is started if none runs, for which offstaged must be on PATH.
package offstagetest

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/offstage-dev/offstage/client"
	"github.com/offstage-dev/offstage/internal/browser/inherit"
	"github.com/offstage-dev/offstage/internal/run/environ"
	"github.com/offstage-dev/offstage/protocol"
)

// releaseTimeout keeps a hung broker from delaying the end of a test indefinitely.
const releaseTimeout = 30 * time.Second

// Lease is what a test was granted.
type Lease struct{ protocol.Grant }

// Environ returns the process's environment with the lease's variables, for exec.Cmd's Env.
// They are the variables that offstage run would set: QT_QPA_PLATFORM=offscreen is kept, for
// example, and no_proxy is extended so that clients reach the lease's browser directly.
// On Windows the environment does not choose the desktop: start the program through offstage exec.
func (l Lease) Environ() []string { return environ.New(l.Env, false).Environ() }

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

// Take leases whatever a request asks for. A test that needs several resources should ask for them in one
// request, so that it holds nothing while it waits.
func Take(t testing.TB, request protocol.LeaseRequest) Lease {
	t.Helper()
	if request.Wait = true; request.Tag == "" {
		request.Tag = t.Name()
	}
	if b := request.Browser; b != nil && b.Env == (protocol.BrowserEnv{}) {
		request.Browser = new(*b)
		request.Browser.Env = inherit.BrowserEnv()
	}
	c, err := client.Connect(t.Context(), client.Options{Name: "offstagetest"})
	if err != nil {
		t.Fatalf("offstage: %v", err)
	}
	request.Clear = slices.Contains(c.Hello().Features, "clear")
	grant, err := c.Lease(t.Context(), request)
	if err != nil {
		_ = c.Close()
		t.Fatalf("offstage: %v", err)
	}
	for _, warning := range grant.Warnings {
		t.Logf("offstage: warning: %s", warning)
	}
	t.Cleanup(func() {
		defer c.Close()
		ctx, cancel := context.WithTimeout(context.Background(), releaseTimeout)
		defer cancel()
		switch err := c.Release(ctx, grant.Lease); {
		case err == nil:
		case errors.Is(err, client.ErrLost), errors.Is(err, protocol.NoLease):
			// Only log this. It may explain a failure, and a test that passed had the lease for as long as it
			// needed it.
			t.Logf("offstage: lease %d ended before the test did: %v", grant.Lease, err)
		default:
			t.Errorf("offstage: cannot give back lease %d: %v", grant.Lease, err)
		}
	})
	if err := environ.New(grant.Env, false).PrepareSession(t.Context()); err != nil {
		t.Logf("offstage: %v", err)
	}
	return Lease{grant}
}
