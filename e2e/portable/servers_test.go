package portable

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/offstage-dev/offstage/internal/testing/rig"
)

func init() {
	// serve HOST NAME... listens on the port in each variable, once the file of that name exists. Its first two answers are 503.
	rig.Fixtures["serve"] = func(args []string) error {
		if err := os.WriteFile("pid", fmt.Append(nil, os.Getpid()), 0o600); err != nil {
			return err
		}
		var requests atomic.Int64
		answer := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			if requests.Add(1) <= 2 {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
		})
		for _, name := range args[1:] {
			for _, err := os.Stat(name); err != nil; _, err = os.Stat(name) {
				time.Sleep(5 * time.Millisecond)
			}
			l, err := net.Listen("tcp", net.JoinHostPort(args[0], os.Getenv(name)))
			if err != nil {
				return err
			}
			go func() { _ = http.Serve(l, answer) }()
		}
		time.Sleep(time.Hour)
		return nil
	}
	// leave STATUS FIXTURE... starts another fixture in the background, prints its pid, and exits.
	rig.Fixtures["leave"] = func(args []string) error {
		child := exec.Command(os.Args[0], args[1:]...)
		if err := child.Start(); err != nil {
			return err
		}
		fmt.Printf("\x1b[31mleft\x1b[0m %d\a\n", child.Process.Pid)
		return rig.Fixtures["exit"](args)
	}
}

var detached = []string{"run", "--detach", "--no-desktop", "--port", "A", "--port", "B"}

// status returns the status with which a server answers, or 0 if it does not.
func status(t *testing.T, host string, port int) int {
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	code, _ := rig.Fetch(t.Context(), client, http.MethodGet, "http://"+net.JoinHostPort(host, fmt.Sprint(port)), "")
	return code
}

// awaitServer returns the pid of the next serve fixture to start.
func awaitServer(t *testing.T, r *rig.Rig) (pid int) {
	t.Helper()
	rig.Await(t, "the server's start", func() bool {
		pid, _ = strconv.Atoi(r.Read("pid"))
		return pid != 0
	})
	r.Write("pid", "")
	return pid
}

func TestADetachedRunReturnsWhenEveryPortIsReady(t *testing.T) {
	r := newRig(t)
	r.Broker()
	r.Setenv("http_proxy", fmt.Sprint("http://127.0.0.1:", r.LastPort)) // nothing listens there
	p := r.Start("offstage", detached, "--ready", "B", "--ready", "A/health?full=1", "--", "fixture", "leave", 0, "serve", "127.0.0.1", "A", "B")
	pid := awaitServer(t, r)
	r.Write("A", "")
	rig.Await(t, "the first port", func() bool { return status(t, "127.0.0.1", r.FirstPort) == http.StatusOK })
	rig.Equal(t, "whether run waits for the second", p.Running(), true)
	r.KillBroker() // the wait does not depend on the broker
	r.Write("B", "")
	result := p.Exits(0)
	r.Broker()
	rig.Equal(t, "the output", result, rig.Result{Stdout: fmt.Sprintln(r.Status().Leases[0].Lease)})
	rig.Equal(t, "the second port's answer", status(t, "127.0.0.1", r.FirstPort+1), http.StatusOK)
	r.Must("offstage", "end", r.Status().Leases[0].Lease)
	wantGone(t, []int{pid})

	r.Must("offstage", "open", detached[2:], "--name", "work")
	r.Must("offstage", "exec", "work", "--detach", "--ready", "B/", "--", "fixture", "serve", "::1", "B")
	rig.Equal(t, "the answer on ::1", status(t, "::1", r.Status().Leases[0].Ports[1]), http.StatusOK)
	rig.Match(t, r.Exits(125, "offstage", "exec", "work", "--detach", "--ready", "C", "--", "fixture", "sleep").Stderr, `"C".* has no --port of that name`)
}

func TestAServerThatIsNotReadyLeavesNothing(t *testing.T) {
	r := newRig(t)
	r.Broker()
	start := func(args ...string) *rig.Process { return r.Start("offstage", detached, "--ready", "A", args) }
	fails := func(p *rig.Process, code int, message string) []string {
		t.Helper()
		result := p.Exits(code)
		rig.Equal(t, "the output", result.Stdout, "")
		rig.Equal(t, "the leases", len(r.Status().Leases), 0)
		return rig.Match(t, result.Stderr, message)
	}
	left := fails(start("--", "fixture", "leave", "3", "sleep"), 3, `\n  left (\d+)\\a\noffstage: the command exited with status 3 before it was ready\n$`)
	pid, _ := strconv.Atoi(left[1])
	wantGone(t, []int{pid})
	fails(start("--", "fixture", "exit", "0"), 125, `printed nothing\n.*exited with status 0`)
	fails(start("--ready-timeout", "50ms", "--", "fixture", "sleep"), 124,
		fmt.Sprintf(`50ms \(--ready-timeout\), because A \(port %d\) was not ready: nothing accepts connections`, r.FirstPort))
	fails(start("--timeout", "50ms", "--", "fixture", "sleep"), 124, `50ms \(--timeout\), before it was ready`)

	// Such a command has its evidence kept, and is not held.
	for _, c := range []struct {
		status  int
		outcome string
		args    []string
	}{
		{3, "exited with status 3 before it was ready", []string{"--", "fixture", "exit", "3"}},
		{125, "exited with status 0 before it was ready", []string{"--", "fixture", "exit", "0"}},
		{124, "timed out after 1ms before it was ready", []string{"--timeout", "1ms", "--", "fixture", "sleep"}},
		{124, "was not ready in time", []string{"--ready-timeout", "1ms", "--", "fixture", "sleep"}},
	} {
		p := start(append([]string{"--hold-on-failure", "1h", "--artifacts", "out"}, c.args...)...)
		said := fails(p, c.status, `(?s)^(.*)\noffstage: the command [^\n]*; the evidence is in ([^\n]*)\n$`)
		rig.Equal(t, "whether the log has a message of the shim", strings.Contains(said[1], "  offstage:"), false)
		rig.Match(t, r.Read(filepath.Join(said[2], "summary.json")), fmt.Sprintf(`%s.*\s*"status": %d,`, c.outcome, c.status))
	}

	p := start("--name", "web", "--", "fixture", "serve", "127.0.0.1")
	pid = awaitServer(t, r)
	r.Must("offstage", "end", "web")
	fails(p, 125, `was taken back`)
	wantGone(t, []int{pid})

	p = start("--", "fixture", "serve", "127.0.0.1")
	pid = awaitServer(t, r)
	p.Kill()
	rig.AwaitGone(t, pid)
	r.AwaitLeases(0)
}

func TestAServerThatRestartsAtOnceKeepsItsStablePort(t *testing.T) {
	r := newRig(t)
	r.Broker()
	r.Write("A", "")
	for range 2 { // the server closes each connection first, which leaves its port in TIME_WAIT
		result := r.Exits(0, "offstage", detached, "--stable-ports", "--name", "web", "--ready", "A/", "--", "fixture", "serve", "127.0.0.1", "A")
		rig.Equal(t, "the warnings", result.Stderr, "")
		rig.Equal(t, "the ports", r.Status().Leases[0].Ports, []int{r.LastPort, r.LastPort - 1})
		r.Must("offstage", "end", "web")
	}
}
