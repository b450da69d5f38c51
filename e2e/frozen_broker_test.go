//go:build linux

package e2e

import (
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/offstage-dev/offstage/client"
	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

// suspend stops a process until the returned function is called or the test ends.
func suspend(t *testing.T, pid int) (resume func()) {
	t.Helper()
	resume = func() { _ = syscall.Kill(pid, syscall.SIGCONT) }
	t.Cleanup(resume)
	rig.Freeze(t, pid)
	return resume
}

func TestEveryCommandNamesAFrozenBrokerAndLeasesSurvive(t *testing.T) {
	slow(t)
	r := newRig(t)
	pid := r.Broker("--max", 3)
	api := r.API()
	r.Setenv("OFFSTAGE_TOKEN", api.Token)
	running, finishing := startTenant(t, r, "--no-desktop"), startTenant(t, r, "--no-desktop")
	kept, c := r.Lease(protocol.LeaseRequest{Desktop: new(false)})
	events, remoteEvents := r.Start("offstage", "events"), r.Start("offstage", "events", "--url", api.URL)
	rig.Await(t, "both to watch", func() bool {
		_, _ = c.Lease(r.Context(), protocol.LeaseRequest{Desktop: new(false), WaitMS: 1})
		return events.Stdout() != "" && remoteEvents.Stdout() != ""
	})
	commands := map[*rig.Process]int{queueTenant(r, "--no-desktop"): 125, events: 1, remoteEvents: 1}
	r.AwaitWaiters(1)

	resume := suspend(t, pid)
	for _, flags := range []string{"", "--no-wait", "--wait-timeout 1h", "--timeout 1h", "--detach"} {
		commands[r.Start("offstage", "run", strings.Fields(flags), "--", "true")] = 125
	}
	for _, line := range []string{
		"offstage ps", "offstage events", "offstage end 1", "offstage stop", "offstage restart", "offstage doctor", "offstage profile ls",
		"offstaged start", "offstaged status", "offstaged stop",
	} {
		words := strings.Fields(line)
		commands[r.Start(words[0], words[1:])] = 1
	}
	remote := r.Start("offstage", "run", "--url", api.URL, "--browser", "--", "true")
	_ = finishing.Stdin.Close()
	_, err := c.Lease(r.Context(), protocol.LeaseRequest{Desktop: new(false), Wait: true})
	rig.Equal(t, fmt.Sprint(err, " is ErrNoAnswer"), errors.Is(err, client.ErrNoAnswer), true)
	named := fmt.Sprintf(`\(pid %d\b.*offstage stop --force`, pid)
	for command, status := range commands {
		result := command.Exits(status)
		rig.Match(t, result.Stdout+result.Stderr, named)
	}
	rig.Match(t, remote.Exits(125).Stderr, api.URL+" has not answered")
	rig.Match(t, finishing.Exits(0).Stderr, named)

	// The requests that failed must not be carried out later. The client still has its lease, and has not gained
	// another.
	resume()
	r.AwaitStatus("only the two old leases to remain", func(s protocol.Status) bool {
		return s.Broker.PID == pid && len(s.Leases) == 2 && s.Waiting == 0
	})
	rig.Check(t, c.Release(r.Context(), kept.Lease))
	running.finish()
	rig.Equal(t, "what the running command said", running.Stderr(), "")
}

func TestStopWithForceKillsAFrozenBrokerAndFinishesTheStop(t *testing.T) {
	slow(t)
	for _, name := range []string{"offstage", "offstaged", "offstage without a socket"} {
		t.Run(name, func(t *testing.T) {
			program, _, deleted := strings.Cut(name, " ")
			r := newRig(t)
			pid := r.Broker()
			r.Must("offstage", "run", "--no-desktop", "--detach", "--", "sleep", "600")
			if suspend(t, pid); deleted {
				rig.Check(t, os.Remove(r.Pipe))
			}
			rig.Match(t, r.Exits(0, program, "stop", "--force").Stderr, fmt.Sprintf(`\(pid %d\).*killed`, pid))
			rig.Await(t, "every process to end", func() bool { return len(r.Processes()) == 0 })
		})
	}
}

func TestStopSaysWhatRemainsAndStopWithForceThenClearsIt(t *testing.T) {
	for _, program := range []string{"offstage", "offstaged"} {
		t.Run(program, func(t *testing.T) {
			r := start(newRig(t, "Xvfb"))
			grant, _ := r.Lease(protocol.LeaseRequest{})
			r.Window(grant)
			x, broker := server(t, r, grant.Env["DISPLAY"]), r.Status().Broker.PID
			rig.Match(t, r.Exits(0, program, "stop").Stderr, "^"+program+": desktop offstage-1 is still running.*offstage stop --force")
			rig.AwaitGone(t, broker)
			rig.Equal(t, "what a forced stop said", r.Exits(0, program, "stop", "--force").Stderr, "")
			rig.Equal(t, "whether the dirty desktop lives", rig.Alive(x), false)
		})
	}
}

func TestStopWithForceSparesAProgramThatIsNoBroker(t *testing.T) {
	slow(t)
	r := newRig(t, "node")
	pipe := r.Dir + "/other.sock"
	other := r.Start("node", "-e", `require("net").createServer().listen(process.argv[1], () => console.log("ready"))`, pipe)
	other.Line()
	suspend(t, other.PID)
	rig.Match(t, r.Exits(1, "offstage", "stop", "--force", "--pipe", pipe).Stderr, "not a broker")
	rig.Equal(t, "it runs", other.Running(), true)
}

// A broker accepts no connections while it waits for its database. A second, frozen broker shows the test when the
// timeout has passed.
func TestABrokerThatIsOnlySilentIsWaitedFor(t *testing.T) {
	slow(t)
	r := newRig(t)
	pid := r.Broker()
	pipe := r.Dir + "/starting.sock"
	listener, err := net.Listen("unix", pipe)
	rig.Check(t, err)
	defer listener.Close()
	waiting := r.Start("offstaged", "status", "--pipe", pipe)
	conn, err := listener.Accept()
	rig.Check(t, err)
	defer conn.Close()
	suspend(t, pid)
	r.Exits(1, "offstaged", "status")
	rig.Equal(t, "it still waits", waiting.Running(), true)
}

func TestOnlyAClientThatAsksGetsHeartbeatsDuringASlowOp(t *testing.T) {
	slow(t)
	r := newRig(t)
	r.Broker("--browser-path", r.Write("browser", "#!/bin/sh\nexec sleep 600\n"), "--start-timeout", "3s")
	plain, asking := r.Dial(), r.Dial()
	rig.Match(t, asking.Askf(`{"op": "hello", "heartbeat": true}`), `"heartbeat"`)
	const request = `{"op": "lease", "browser": {"headless": true}}`
	plain.Sendf(request)
	rig.Equal(t, "the first line", asking.Askf(request), `{"heartbeat":true}`)
	rig.Match(t, plain.Receive(), `^\{"ok":false`)
}
