//go:build linux

package e2e

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
)

var relayed = []syscall.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR2}

// marker is sent after the signal under test, and takes the same path. A duplicate of that signal would therefore
// arrive before the marker.
const marker = syscall.SIGUSR1

func init() {
	// signals prints its pid, then each signal that it gets and each line that it reads.
	rig.Fixtures["signals"] = func([]string) error {
		signals := make(chan os.Signal, 16)
		for _, sig := range append(relayed, marker) {
			signal.Notify(signals, sig)
		}
		fmt.Println(os.Getpid())
		go func() {
			for sig := range signals {
				fmt.Println(sig)
			}
		}()
		for line := ""; ; fmt.Println("read", line) {
			if n, _ := fmt.Scanln(&line); n == 0 {
				return nil
			}
		}
	}
}

// inheritance is a script that prints the state that it inherited from its parent.
const inheritance = `
	pwd; umask; ulimit -Sn; ulimit -Hn; nice; echo "$PATH|$ODD"
	grep -E '^Sig(Ign|Blk)' /proc/self/status
	for fd in $(ls /proc/$$/fd); do echo "$fd $(readlink /proc/$$/fd/$fd)"; done | grep ' /'`

func TestTheCommandInheritsWhatItWouldHaveDirectly(t *testing.T) {
	for name, setUp := range map[string]string{
		"plain":         ``,
		"extra files":   `exec 3<input 7>>extra 200<input`,
		"limits":        `umask 027; ulimit -Sn 333; mkdir -p 'a b'; cd 'a b'; export ODD=$'a=b\n\xff'`,
		"under nohup":   `trap "" HUP`,
		"in background": `trap "" INT`,
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "bash")
			r.Write("input", "")
			under := func(wrapper ...string) string {
				r.Must("bash", "-c", "exec <input >output 2>&1\n"+setUp+"\n"+`exec "$@"`, "bash", wrapper, "bash", "-c", inheritance)
				return r.Read("output")
			}
			direct := under()
			rig.Match(t, direct, `(?m)^1 /.*/output$`)
			rig.Equal(t, "what it inherits under run", under("offstage", "run", "--no-desktop", "--"), direct)
			n := startTenant(t, r, "--no-desktop")
			rig.Equal(t, "what it inherits under exec", under("offstage", "exec", fmt.Sprint(n.lease), "--"), direct)
		})
	}
}

func TestBytesPassThroughUnchanged(t *testing.T) {
	r := newRig(t)
	input := make([]byte, 4<<20)
	_, _ = rand.Read(input)
	cmd := r.Command("offstage", "run", "--no-desktop", "--", "cat")
	cmd.Stdin = strings.NewReader(string(input))
	if output := r.Launch(cmd).Exits(0).Stdout; output != string(input) {
		t.Fatalf("%d bytes went in, and %d others came out", len(input), len(output))
	}
}

func TestInputThatTheCommandLeavesIsLeft(t *testing.T) {
	r := newRig(t)
	said := r.Must("sh", "-c", `printf 'a\nb\n' | { offstage run --no-desktop -- sh -c 'read x'; cat; }`)
	rig.Equal(t, "what the next command read", said, "b")
}

func TestEachSignalArrivesOnce(t *testing.T) {
	for name, sign := range map[string]int{"sent to run": 1, "sent to its group": -1} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			run := startGroup(r, "offstage", "run", "--no-desktop", "--", "fixture", "signals")
			run.Line()
			for range 2 {
				for _, sig := range relayed {
					rig.Check(t, syscall.Kill(sign*run.PID, sig))
					rig.Equal(t, "the signal", run.Line(), sig.String())
					run.Signal(marker)
					rig.Equal(t, "the signal after "+sig.String(), run.Line(), marker.String())
				}
			}
			rig.Check(t, run.Stdin.Close())
			run.Exits(0)
		})
	}
}

func TestAStopAndAContinueSentToRunAloneReachTheCommand(t *testing.T) {
	r := newRig(t)
	run := startGroup(r, "offstage", "run", "--no-desktop", "--", "fixture", "linger")
	command := run.Number()
	run.Signal(syscall.SIGTSTP)
	rig.Await(t, "both to stop", func() bool { return stopped(command) && stopped(run.PID) })
	run.Signal(syscall.SIGCONT)
	rig.Check(t, run.Stdin.Close())
	run.Exits(0)
}

func TestTheBrokerKeepsNothingOfTheRunThatStartedIt(t *testing.T) {
	r := newRig(t, "Xvfb")
	// The pipeline ends only when every copy of the pipe has been closed.
	shell := startGroup(r, "sh", "-c", `offstage run -- echo done 2>&1 5>&1 | cat`)
	rig.Equal(t, "the output", shell.Exits(0).Stdout, "done\n")
	broker := r.Status().Broker.PID
	for pid, command := range r.Processes() {
		if dir, _ := os.Readlink(fmt.Sprintf("/proc/%d/cwd", pid)); dir == r.Dir {
			t.Errorf("%s keeps the caller's folder", command)
		}
		if group, _ := syscall.Getpgid(pid); group == shell.PID {
			t.Errorf("%s is in the caller's group", command)
		}
	}
	rig.Equal(t, "the broker's session", statusOf(broker, "NSsid"), fmt.Sprint(broker))
}
