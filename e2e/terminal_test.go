//go:build linux

package e2e

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"github.com/offstage-dev/offstage/internal/testing/rig"
)

const ctrlC, ctrlD, ctrlZ = "\x03", "\x04", "\x1a"

// terminal is an interactive bash on a pseudo-terminal.
type terminal struct {
	t        *testing.T
	r        *rig.Rig
	keyboard *os.File
	shell    *rig.Process
	seen     int // how much of the screen expect has passed
}

func openTerminal(t *testing.T) *terminal {
	t.Helper()
	r := newRig(t, "bash")
	keyboard, tty, err := pty.Open()
	rig.Check(t, err)
	defer tty.Close()
	rig.Check(t, pty.Setsize(keyboard, &pty.Winsize{Rows: 24, Cols: 200}))
	screen, err := os.Create(filepath.Join(r.Dir, "screen"))
	rig.Check(t, err)
	go func() {
		defer screen.Close()
		_, _ = io.Copy(screen, keyboard)
	}()
	t.Cleanup(func() {
		if _ = keyboard.Close(); t.Failed() {
			t.Logf("the screen:\n%s", r.Read("screen"))
		}
	})
	r.Setenv("PS1", "prompt> ")
	r.Setenv("TERM", "dumb")
	bash := r.Command("bash", "--norc", "--noediting", "-i")
	bash.Stdin, bash.Stdout, bash.Stderr = tty, tty, tty
	bash.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	term := &terminal{t: t, r: r, keyboard: keyboard, shell: r.Launch(bash)}
	term.expect(`prompt> `)
	return term
}

func (term *terminal) press(keys string) {
	term.t.Helper()
	_, err := term.keyboard.WriteString(keys)
	rig.Check(term.t, err)
}

// expect waits until new output matches pattern, and returns the output up to that point.
func (term *terminal) expect(pattern string) (passed string) {
	term.t.Helper()
	re := regexp.MustCompile(pattern)
	rig.Await(term.t, fmt.Sprintf("%#q on the screen", pattern), func() bool {
		rest := term.r.Read("screen")[term.seen:]
		at := re.FindStringIndex(rest)
		if at != nil {
			passed, term.seen = rest[:at[1]], term.seen+at[1]
		}
		return at != nil
	})
	return passed
}

// expectPID waits for a line that is a number.
func (term *terminal) expectPID() int {
	term.t.Helper()
	return number(term.t, rig.Match(term.t, term.expect(`\n\d+\r\n`), `(\d+)\r\n$`)[1])
}

// expectStatus waits for the prompt, and checks $?.
func (term *terminal) expectStatus(want int) {
	term.t.Helper()
	term.expect(`prompt> `)
	term.press("echo status $?.\n")
	rig.Match(term.t, term.expect(`status \d+\.`), fmt.Sprintf(`status %d\.$`, want))
}

// foreground returns the pid of the job's leader.
func (term *terminal) foreground() int {
	term.t.Helper()
	return number(term.t, term.r.Must(rig.Need(term.t, "ps"), "-o", "tpgid=", "-p", term.shell.PID))
}

func TestTheCommandHasTheTerminal(t *testing.T) {
	term := openTerminal(t)
	term.r.Write("ask", `#!/bin/sh
		test -t 0 && test -t 1 && test -t 2 || exit 1
		trap 'stty size; exit 4' WINCH
		echo "size $(stty size)"
		read name </dev/tty
		echo "hello, $name"
		while :; do sleep 0.02; done`)
	term.press("offstage run --no-desktop -- ./ask\n")
	term.expect(`size 24 200`)
	term.press("world\n")
	term.expect(`hello, world`)
	rig.Check(t, pty.Setsize(term.keyboard, &pty.Winsize{Rows: 50, Cols: 120}))
	term.expect(`50 120`)
	term.expectStatus(4)
}

func TestCtrlCArrivesOnce(t *testing.T) {
	term := openTerminal(t)
	term.press("offstage run --no-desktop -- fixture signals\n")
	term.expectPID()
	run := term.foreground()
	for range 5 {
		term.press(ctrlC)
		said := term.expect(`interrupt`)
		rig.Check(t, syscall.Kill(run, marker))
		rig.Equal(t, "the interrupts", strings.Count(said+term.expect(marker.String()), "interrupt"), 1)
	}
	term.press(ctrlD)
	term.expectStatus(0)
}

// A shell aborts a script on Ctrl-C only if the running command was killed by that signal.
func TestCtrlCEndsTheCommandAndTheScriptThatRanIt(t *testing.T) {
	term := openTerminal(t)
	term.press("bash -c 'offstage run --no-desktop -- fixture sleep; touch went-on'\n")
	command := term.expectPID()
	term.press(ctrlC)
	term.expectStatus(130)
	rig.Equal(t, "whether the command runs, and the script went on",
		[]bool{rig.Alive(command), exists(filepath.Join(term.r.Dir, "went-on"))}, []bool{false, false})
	term.r.AwaitLeases(0)
}

func TestCtrlZAndFg(t *testing.T) {
	term := openTerminal(t)
	term.press("offstage run --no-desktop -- fixture signals\n")
	command := term.expectPID()
	for word := range strings.FieldsSeq("one two three four five six") {
		term.press(ctrlZ)
		term.expect(`(?s)Stopped.*prompt> `)
		rig.Await(t, "the command to stop", func() bool { return stopped(command) })
		rig.Equal(t, "the leases meanwhile", len(term.r.Status().Leases), 1)
		term.press("fg\n")
		term.expect(`fixture signals`)
		term.press(word + "\n")
		term.expect(`read ` + word)
	}
	term.press(ctrlD)
	term.expectStatus(0)
}

// Editors read Ctrl-Z as a key, restore the terminal's settings, and then stop themselves.
func TestACommandThatStopsItselfStopsTheJob(t *testing.T) {
	term := openTerminal(t)
	term.press("offstage run --no-desktop -- sh -c 'kill -STOP $$; exit 5'\n")
	term.expect(`(?s)Stopped.*prompt> `)
	term.press("fg\n")
	term.expectStatus(5)
}

func TestAShellInsideHasJobControlOfItsOwn(t *testing.T) {
	term := openTerminal(t)
	term.press("PS1=in'ner> ' offstage run --no-desktop -- bash --norc --noediting -i\n")
	term.expect(`inner> `)
	term.press("fixture sleep\n")
	job := term.expectPID()
	term.press(ctrlZ)
	term.expect(`(?s)Stopped.*inner> `)
	term.press("disown; exit 6\n")
	term.expectStatus(6)
	rig.Equal(t, "whether the stopped job is left", rig.Alive(job), false)
}

func TestAHangUpEndsTheRun(t *testing.T) {
	term := openTerminal(t)
	term.press("offstage run --no-desktop -- fixture sleep\n")
	command := term.expectPID()
	term.shell.Kill() // the shell leads the terminal's session
	rig.AwaitGone(t, command)
	term.r.AwaitLeases(0)
}

func TestCtrlCArrivesOnceWithoutCat(t *testing.T) {
	term := openTerminal(t)
	term.r.Broker()
	run := fmt.Sprint("PATH=/nowhere ", rig.Program("offstage"), " run --no-desktop -- ", rig.Program("fixture"), " signals")
	hideCat := fmt.Sprintf("unshare %s sh -c 'mount --bind /dev/null /bin/cat && %s'",
		strings.Join(unshare(t, term.r, "--mount"), " "), strings.Replace(run, " ", " exec ", 1))
	for _, line := range []string{run, hideCat} {
		term.press(line + "\n")
		term.expectPID()
		run := term.foreground()
		for range 5 {
			term.press(ctrlC)
			said := term.expect(`interrupt`)
			rig.Check(t, syscall.Kill(run, marker))
			rig.Equal(t, "the interrupts", strings.Count(said+term.expect(marker.String()), "interrupt"), 1)
		}
		term.press(ctrlD)
		term.expectStatus(0)
	}
}

func TestQuittingAQueuedRunPrintsNoStack(t *testing.T) {
	term := openTerminal(t)
	term.r.Broker("--max", 1)
	startTenant(t, term.r, "--no-desktop")
	for _, flags := range []string{"", "--detach"} {
		term.press("offstage run --no-desktop " + flags + " -- true\n")
		term.expect(`is waiting`)
		// Any Go program prints its stacks if it gets SIGQUIT while it starts, and the shim may still be starting.
		rig.AwaitAsleep(t, owners(term.r)...)
		term.press("\x1c")
		term.expectStatus(131)
		term.r.AwaitWaiters(0)
	}
	rig.Equal(t, "whether a stack was printed", strings.Contains(term.r.Read("screen"), "goroutine"), false)
}
