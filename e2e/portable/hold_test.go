package portable

import (
	"fmt"
	"regexp"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
)

func TestAFailedCommandIsHeld(t *testing.T) {
	r := newRig(t)
	r.Broker()
	const held = `; lease (\d+) is held for .*\noffstage: open it at http://127\.0\.0\.1:\d+/#key=lease\d+\.\w+\n`
	rig.Equal(t, "a command that passes", r.Run("offstage", run, "--hold-on-failure", "1h", "--", "fixture", "exit", 0), rig.Result{})
	rig.Match(t, r.Exits(3, "offstage", run, "--hold-on-failure", "1ms", "--", "fixture", "exit", 3).Stderr, `^offstage: the command failed with status 3`+held+`$`)

	// The evidence comes before the hold.
	const kept = `; the evidence is in .*\noffstage: the command `
	hung := r.Start("offstage", run, "--artifacts", "out", "--timeout", "1ms", "--hold-on-failure", "1h", "--", "fixture", "tree")
	lease := hung.AwaitStderr(`^offstage: the command timed out after 1ms` + kept + `is still running after 1ms \(--timeout\)` + held)[1]
	tree := []int{hung.Number(), hung.Number()}
	rig.Equal(t, "whether the command and its child are alive", rig.Alive(tree[0]) && rig.Alive(tree[1]), true)
	r.Must("offstage", "end", lease)
	hung.Exits(124)
	wantGone(t, tree)

	lease = r.Must("offstage", run, "--detach", "--artifacts", "out", "--hold-on-failure", "1h", "--", "fixture", "exit", 4)
	logs := r.Start("offstage", "logs", "-f", lease)
	logs.AwaitStdout(`status 4` + kept + `failed with status 4` + held)
	rig.Equal(t, "the lease", fmt.Sprint(r.AwaitLeases(1)[0].Lease), lease)
	r.Must("offstage", "end", lease)
	logs.Exits(0)

	lease = r.Must("offstage", run, "--detach", "--artifacts", "out", "--timeout", "1ms", "--hold-on-failure", "1ms", "--", "fixture", "sleep")
	log := regexp.MustCompile(`(?m)^\d+\n`).ReplaceAllString(r.Must("offstage", "logs", "-f", lease), "") // the command may print its pid at any point
	rig.Match(t, log, `timed out after 1ms`+kept+`is still running .*`+held)
}
