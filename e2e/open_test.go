//go:build linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

func TestWhatExecStartsLivesUntilAnOpenLeaseEnds(t *testing.T) {
	r := newRig(t, "Xvfb", "xprop")
	lease := r.Must("offstage", "open", "--name", "work", "--port", "PORT")
	// The command substitution ends only if nothing but the command had its output open.
	background := number(t, r.Must("sh", "-c", `pid=$(offstage exec work -- sh -c 'sleep 999 >/dev/null & echo $!; exit 3'); test $? = 3 && echo $pid`))
	rig.Equal(t, "what exec --detach prints", r.Must("offstage", "exec", "--detach", "work", "--", "fixture", "sleep"), "")
	follower := r.Start("offstage", "logs", "-f", "work")
	detached := follower.Number()

	r.KillBroker()
	rig.Equal(t, "the lease that opens again", r.Must("offstage", "open", "--name", "work", "--port", "PORT"), lease)
	r.Must("offstage", "exec", "work", "--detach", "--expand", "--", "sh", "-c", `xprop -root >/dev/null && echo {PORT} "{other}"`)
	rig.Equal(t, "the next line of the log", follower.Line(), fmt.Sprint(r.AwaitLeases(1)[0].Port, " {other}"))
	rig.Equal(t, "whether both programs live", rig.Alive(background) && rig.Alive(detached), true)

	r.Must("offstage", "end", "work")
	rig.Equal(t, "whether either program lives", rig.Alive(background) || rig.Alive(detached), false)
	follower.Exits(0)
	rig.Match(t, r.Must("offstage", "logs", "work"), `^\d+\n\d+ \{other\}$`)
	rig.Match(t, r.Exits(125, "offstage", "exec", "work", "--", "true").Stderr, `has ended: operator`)
}

func TestAnOpenLeaseEndsWhenNothingTouchesIt(t *testing.T) {
	r := newRig(t)
	r.Broker()
	grant, c := r.Lease(protocol.LeaseRequest{Name: "work", Open: true, IdleMS: 50, Desktop: new(false)})
	run := r.Start("offstage", "exec", "work", "--", "sh", "-c", "sleep 999 & echo $!; cat")
	background := run.Number()
	rig.Check(t, c.Close())
	// A lease that is opened later times out first, because no command is running in it.
	r.Run("offstage", "open", "--name", "later", "--no-desktop", "--idle-timeout", "200ms")
	rig.Equal(t, "the lease that remains", r.AwaitLeases(1)[0].Lease, grant.Lease)

	_ = run.Stdin.Close()
	run.Exits(0)
	r.AwaitLeases(0)
	rig.Equal(t, "whether its program lives", rig.Alive(background), false)
	rig.Match(t, r.Log(), `\(work\) was taken back: nothing has touched it for 50ms`)
}

func TestANameIsOpenedOnlyWithTheSameOptions(t *testing.T) {
	r := newRig(t, "Xvfb", "xprop")
	var opens []*rig.Process
	for range 5 {
		opens = append(opens, r.Start("offstage", "open", "--name", "作業 1"))
	}
	for _, open := range opens {
		rig.Equal(t, "the lease", number(t, open.Exits(0).Stdout), int(r.AwaitLeases(1)[0].Lease))
	}
	for _, other := range [][]string{{"--wm"}, {"--idle-timeout", "2h"}, {"--private-home"}, {"--port", "P"}} {
		rig.Match(t, r.Exits(1, "offstage", "open", "--name", "作業 1", other).Stderr, `already open with other options`)
	}
	rig.Match(t, r.Exits(125, "offstage", "run", "--name", "作業 1", "--", "true").Stderr, `is in use`)
	rig.Match(t, r.Exits(1, "offstage", "open", "--name", "12").Stderr, `not all digits`)
	rig.Match(t, r.Exits(1, "offstage", "end", "nothing").Stderr, `no lease named "nothing"`)

	rig.Kill(matching(r, xServerPart+r.AwaitLeases(1)[0].Display+" ")[0])
	r.AwaitLeases(0)
	r.Must("offstage", "open", "--name", "作業 1")
	r.Must("offstage", "exec", "作業 1", "--", "xprop", "-root")
}

func TestANameWorksWhereverAnIDDoes(t *testing.T) {
	r := newRig(t, "Xvfb")
	n := startTenant(t, r, "--name", "app")
	rig.Equal(t, "the lease", r.Must("offstage", "exec", "app", "--", "printenv", "OFFSTAGE_LEASE"), fmt.Sprint(n.lease))
	r.Must("offstage", "screenshot", "app", "-o", "shot.png")
	rig.Match(t, r.API().Expect(200, "GET /v1/leases/app", ""), fmt.Sprintf(`"lease":%d,`, n.lease))
	rig.Match(t, r.Dial().Askf(`{"op":"screenshot","lease":"app"}`), `"ok":true`)
	rig.Match(t, r.Exits(1, "offstage", "logs", "app").Stderr, `has no log`)
	rig.Match(t, r.Exits(125, "offstage", "exec", "app", "--expand", "--", "echo", "{OFFSTAGE_CDP_ADDR}").Stderr, `no variable OFFSTAGE_CDP_ADDR`)
	r.API().Expect(200, "POST /v1/end", `{"lease":"app"}`)
	n.Exits(125)
}

func TestLogsAreFollowedAcrossTheirSizeLimit(t *testing.T) {
	r := newRig(t)
	r.Must("offstage", "open", "--name", "work", "--no-desktop")
	r.Must("offstage", "exec", "work", "--detach", "--", "sh", "-c", "echo first; until [ -e go ]; do sleep 0.01; done; echo last")
	follower := r.Start("sh", "-c", `offstage logs -f work | tr -d '\0' | cat`)
	r.Must("offstage", "exec", "work", "--detach", "--", "sh", "-c", "head -c 12000000 /dev/zero; : >go")
	// Some of the zeros may still be in their pipe, and reach the log after that line.
	rig.Await(t, "the last line", func() bool { return strings.Contains(r.Read(r.AwaitLeases(1)[0].Log), "last\n") })
	r.Must("offstage", "end", "work")
	rig.Equal(t, "what was followed", strings.Fields(follower.Exits(0).Stdout), []string{"first", "last"})
}

func TestAPersonAnswersARequestForHelp(t *testing.T) {
	r := newRig(t)
	r.Must("offstage", "open", "--name", "work", "--no-desktop")
	ask := func(args ...any) *rig.Process {
		asking := r.Start("offstage", append([]any{"ask"}, args...)...)
		r.AwaitStatus("the request", func(s protocol.Status) bool { return len(s.Asks) == 1 })
		return asking
	}

	asking := ask("--lease", "work", "Please solve\x1b[2J the CAPTCHA")
	listing := r.Must("offstage", "ps")
	rig.Match(t, listing, `^NEEDS A PERSON.*\nPlease solve.* the CAPTCHA`)
	rig.Equal(t, "whether ps printed an escape", strings.Contains(listing, "\x1b"), false)
	r.Must("offstage", "restart")
	r.AwaitStatus("the request to be made again", func(s protocol.Status) bool { return len(s.Asks) == 1 })
	r.Must("offstage", "answer", "work", "the code is", "493817")
	rig.Equal(t, "the reply", strings.TrimSpace(asking.Exits(0).Stdout), "the code is 493817")
	rig.Equal(t, "whether the reply was logged", strings.Contains(r.Log(), "493817"), false)

	asking = ask("Is this right?")
	r.Must("offstage", "answer", r.Status().Asks[0].ID, "--decline", "no")
	rig.Equal(t, "the reply", strings.TrimSpace(asking.Exits(1).Stdout), "no")

	rig.Match(t, r.Exits(124, "offstage", "exec", "work", "--", "offstage", "ask", "--timeout", "20ms", "Hello?").Stderr, `nobody answered within 20ms`)
	rig.Match(t, r.Log(), `the request about lease \d+ \(work\) needs a person: Hello\?`)
	rig.Match(t, r.Exits(1, "offstage", "answer", "work").Stderr, `no request for help`)

	ask("--lease", "work", "Wait").Signal(syscall.SIGINT)
	r.AwaitStatus("the request to be withdrawn", func(s protocol.Status) bool { return len(s.Asks) == 0 })
	asking = ask("--lease", "work", "Wait")
	r.Must("offstage", "end", "work")
	rig.Match(t, asking.Exits(125).Stderr, `was taken back`)
	asking = ask("Wait")
	r.Must("offstage", "stop")
	rig.Match(t, asking.Exits(125).Stderr, `the broker was stopped`)
}

func TestPsShowsEachLeasesFolderAndBranch(t *testing.T) {
	r := newRig(t, "git")
	r.Must("sh", "-ec", `git init -qb main; git -c user.name=a -c user.email=a@a.test commit -q --allow-empty -m a; git worktree add -qb fix/login other`)
	rig.Check(t, os.Mkdir(filepath.Join(r.Dir, "other", "src"), 0o700))
	r.Must("sh", "-ec", `offstage open --no-desktop --name a; cd other/src; offstage open --no-desktop --name b`)
	rig.Match(t, r.Must("offstage", "ps"), `(?m)^\d+ +a .* main *\n\d+ +b .*/other/src +fix/login *$`)
	r.Must("git", "checkout", "-q", "--detach")
	rig.Equal(t, "the commit", r.AwaitLeases(2)[0].Branch, r.Must("git", "rev-parse", "--short=7", "HEAD"))
}
