package portable

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

func TestTheCommandHasItsOwnStreamsAndStatus(t *testing.T) {
	r := newRig(t)
	r.Broker()
	cat := r.Start("offstage", run, "--", "fixture", "cat")
	const bytes = "one\r\ntwo\n\x00\x1a\xff"
	_, err := io.WriteString(cat.Stdin, bytes)
	rig.Check(t, err)
	rig.Check(t, cat.Stdin.Close())
	rig.Equal(t, "what cat did", cat.Wait(), rig.Result{Stdout: bytes})

	r.Exits(42, "offstage", run, "--", "fixture", "exit", 42)
	failed := r.Exits(2, "offstage", run, "--", "fixture", "nothing")
	rig.Equal(t, "the output", failed.Stdout, "")
	rig.Match(t, failed.Stderr, `^there is no fixture`)
	rig.Match(t, r.Exits(127, "offstage", run, "--", "no-such-program").Stderr, `no-such-program: command not found`)
}

func TestArgumentsArriveUntouched(t *testing.T) {
	r := newRig(t)
	args := []string{"", "a b", `"`, `say "hi"`, `C:\dir\`, `C:\my dir\`, `\\"`, "%PATH%", "$HOME", "a&b|c>d^", "*", "é日本😀", "\t", "two\nlines", "--", "--help"}
	rig.Equal(t, "the arguments", rig.Decode[[]string](t, r.Must("offstage", run, "--", "fixture", "args", args)), args)
}

func TestTheCommandsEndIsItsChildrensToo(t *testing.T) {
	r := newRig(t)
	p, tree := startTree(r)
	rig.Check(t, p.Stdin.Close())
	p.Exits(0)
	wantGone(t, tree)
	rig.Equal(t, "the leases", len(r.Status().Leases), 0)
}

func TestAnOpenLeaseKeepsWhatExecStarts(t *testing.T) {
	r := newRig(t)
	r.Must("offstage", "open", run[1:], "--name", "work")
	p := r.Start("offstage", "exec", "work", "--", "fixture", "tree")
	command, child := p.Number(), p.Number()
	rig.Check(t, p.Stdin.Close())
	p.Exits(0)
	r.Must("offstage", "exec", "work", "--detach", "--", "fixture", "sleep")
	logs := r.Start("offstage", "logs", "-f", "work")
	detached := logs.Number()
	r.Must("offstage", "restart")
	rig.Equal(t, "whether the child and the detached command live", (rig.Alive(command) || rig.Alive(child)) && rig.Alive(detached), true)
	r.Must("offstage", "end", "work")
	wantGone(t, []int{command, child, detached})
	logs.Exits(0)
}

func TestKillingRunEndsTheTree(t *testing.T) {
	r := newRig(t)
	p := r.Start("offstage", run, "--", "fixture", "sleep") // unlike the tree fixture, sleep keeps running when its input closes
	other, tree := startTree(r)
	tree = append(tree, p.Number())
	p.Kill()
	other.Kill()
	r.AwaitLeases(0)
	wantGone(t, tree)
}

func TestKillingTheShimEndsTheTree(t *testing.T) {
	r := newRig(t)
	p, tree := startTree(r)
	rig.Kill(r.AwaitLeases(1)[0].Holds[0])
	rig.Match(t, p.Exits(125).Stderr, `shim was killed`)
	rig.AwaitGone(t, tree...)
}

func TestTimeout(t *testing.T) {
	r := newRig(t)
	rig.Match(t, r.Exits(124, "offstage", run, "--timeout", "50ms", "--", "fixture", "sleep").Stderr, `ended after 50ms`)
	r.Must("offstage", run, "--detach", "--timeout", "50ms", "--", "fixture", "sleep")
	r.AwaitLeases(0)
}

func TestEndAndStopEndTheTree(t *testing.T) {
	r := newRig(t)
	ended, first := startTree(r)
	stopped, second := startTree(r)
	r.Must("offstage", "end", 1)
	wantGone(t, first)
	rig.Match(t, ended.Exits(125).Stderr, `lease 1 .* was taken back`)
	rig.Equal(t, "whether the other command runs", rig.Alive(second[0]) && rig.Alive(second[1]), true)
	r.Must("offstage", "stop")
	rig.Match(t, stopped.Exits(125).Stderr, `stopped`)
	wantGone(t, second)
}

func TestADetachedTreeRunsUntilItIsEnded(t *testing.T) {
	r := newRig(t)
	var said strings.Builder // not a file, so the wait lasts until every copy of the pipe is closed
	cmd := r.Command("offstage", run, "--detach", "--tag", "server", "--port", "PORT", "--", "fixture", "tree")
	cmd.Stdout, cmd.WaitDelay = &said, rig.Timeout
	rig.Check(t, cmd.Run())
	rig.Equal(t, "the output", said.String(), "1\n")

	// The command has no input, and so ends at once. Its child keeps the lease.
	log := r.AwaitLeases(1)[0].Log
	rig.Await(t, "both pids in the log", func() bool { return strings.Count(r.Read(log), "\n") == 2 })
	var tree []int
	for word := range strings.FieldsSeq(r.Read(log)) {
		pid, err := strconv.Atoi(word)
		rig.Check(t, err)
		tree = append(tree, pid)
	}
	rig.Await(t, "just one of the two to be left", func() bool { return rig.Alive(tree[0]) != rig.Alive(tree[1]) })
	rig.Match(t, r.Must("offstage", "ps"), `server`)
	rig.Equal(t, "exec's port", r.Must("offstage", "exec", 1, "--", "fixture", "env", "PORT"), fmt.Sprint(r.FirstPort))
	r.Must("offstage", "end", 1)
	wantGone(t, tree)
}

func TestRunBringsBackACrashedBrokerAndKeepsItsLease(t *testing.T) {
	r := newRig(t)
	p, tree := startTree(r)
	before := r.AwaitLeases(1)[0]
	old := r.KillBroker()
	r.AwaitStatus("a new broker", func(s protocol.Status) bool { return s.Broker.PID != old })
	after := r.AwaitLeases(1)[0]
	rig.Equal(t, "the lease", []any{after.Lease, after.Slot, after.Desktop}, []any{before.Lease, before.Slot, before.Desktop})
	rig.Equal(t, "the next slot", r.Must("offstage", run, "--", "fixture", "env", "OFFSTAGE_SLOT"), "2")

	r.Must("offstage", "end", before.Lease)
	p.Exits(125)
	wantGone(t, tree)
}

func TestANestedRunThatWouldWaitForItsAncestorFails(t *testing.T) {
	r := newRig(t)
	r.Broker("--max", 1)
	rig.Match(t, r.Exits(125, "offstage", run, "--", "offstage", run, "--", "fixture", "exit", 0).Stderr, `lease 1`)
}

func TestABrokerBroughtBackFromInsideATreeOutlivesIt(t *testing.T) {
	r := newRig(t)
	r.Must("offstage", run, "--detach", "--", "offstage", "restart")
	r.AwaitLeases(0)
	rig.Match(t, r.Log(), `(?s)is serving.*is serving`)
	rig.Await(t, "all but the broker to end", func() bool {
		for _, command := range r.Processes() {
			if strings.Contains(command, "__shim run") {
				return false
			}
		}
		return true
	})
	r.Must("offstaged", "status")
}
