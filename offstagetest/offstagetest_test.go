//go:build linux

package offstagetest_test

import (
	"fmt"
	"net"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/offstage-dev/offstage/internal/browser/devtools"
	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/offstagetest"
)

func TestMain(m *testing.M) { rig.Main(m) }

// enter gives this process the environment of a rig, in which no broker runs yet.
func enter(t *testing.T) *rig.Rig {
	r := rig.New(t)
	t.Setenv("OFFSTAGE_PIPE", "")
	for _, variable := range r.Env(nil) {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	return r
}

func TestADesktopLastsAsLongAsItsTest(t *testing.T) {
	r := enter(t)
	t.Run("window", func(t *testing.T) {
		cmd := exec.Command(rig.Need(t, "xdpyinfo"))
		cmd.Env = offstagetest.Desktop(t).Environ()
		rig.Check(t, cmd.Run())
		rig.Equal(t, "the tag", r.Status().Leases[0].Tag, t.Name())
	})
	rig.Equal(t, "the leases left", len(r.Status().Leases), 0)
}

func TestAWindowThatATestLeavesDoesNotMakeItsDesktopDirty(t *testing.T) {
	r := enter(t)
	r.Broker("--max", 1)
	t.Run("careless", func(t *testing.T) { r.Window(offstagetest.Desktop(t).Grant) })
	r.Must("offstage", "run", "--no-wait", "--", "true")
}

func TestEnvironKeepsTheTestsOwnChoices(t *testing.T) {
	enter(t).Broker("--spares", 0)
	t.Setenv("QT_QPA_PLATFORM", "offscreen")
	t.Setenv("GDK_BACKEND", "wayland")
	t.Setenv("HTTP_PROXY", "http://proxy.invalid")
	t.Setenv("no_proxy", "intranet")
	lease := offstagetest.Desktop(t)
	lease.Env["OFFSTAGE_CDP_URL"] = "http://127.0.0.1:1/secret" // as if it had a browser, which is slow to start
	for _, want := range []string{"QT_QPA_PLATFORM=offscreen", "GDK_BACKEND=x11", "no_proxy=intranet,127.0.0.1,localhost"} {
		rig.Equal(t, "whether the environment has "+want, slices.Contains(lease.Environ(), want), true)
	}
}

func TestParallelTestsTakeTurnsAndShareNoPort(t *testing.T) {
	r := enter(t)
	r.Broker("--max", 2)
	kept := offstagetest.Ports(t, 2)
	for i := range 4 {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			t.Parallel()
			ports := offstagetest.Ports(t, 3)
			rig.Equal(t, "the number of ports", len(ports), 3)
			for _, port := range ports {
				listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
				rig.Check(t, err)
				t.Cleanup(func() { _ = listener.Close() })
				rig.Equal(t, "whether another test has the port", slices.Contains(kept, port), false)
			}
		})
	}
}

func TestABrowserLastsAsLongAsItsTest(t *testing.T) {
	rig.Need(t, "chromium")
	r := enter(t)
	r.Broker("--spares", 0)
	var conn *devtools.Conn
	t.Run("page", func(t *testing.T) {
		var err error
		conn, err = devtools.Dial(r.Context(), offstagetest.Browser(t).CDPURL)
		rig.Check(t, err)
		_, err = conn.NewTab(r.Context())
		rig.Check(t, err)
	})
	rig.Equal(t, "the leases left", len(r.Status().BrowserLeases), 0)
	<-conn.Done()
}

// doomed is a test that is expected to fail.
type doomed struct {
	testing.TB
	failure chan string
}

func (d doomed) Fatalf(format string, args ...any) {
	d.failure <- fmt.Sprintf(format, args...)
	runtime.Goexit()
}

func TestARefusalFailsTheTestWithItsCause(t *testing.T) {
	enter(t).Broker("--ports", "none")
	d := doomed{TB: t, failure: make(chan string, 1)}
	go func() {
		defer close(d.failure)
		offstagetest.Ports(d, 1)
	}()
	rig.Match(t, <-d.failure, `^offstage: .*\(no-port\)`)
}
