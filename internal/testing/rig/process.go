package rig

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Result is how a command ended.
type Result struct {
	Stdout, Stderr string
	Code           int // -1 if a signal ended it
}

// Process is a running command. It is killed when the test ends, if it is still running.
type Process struct {
	Cmd *exec.Cmd
	PID int
	// Stdin feeds the command, unless it was launched with an input of its own.
	Stdin io.WriteCloser

	r              *Rig
	stdout, stderr string // paths of files; unlike pipes, files need no reader and never block
	lines          int    // how many lines Line has returned
	ended          chan struct{}
}

// Command returns a command that runs program in the rig's folder and environment. A []string in args becomes several
// arguments, and any other value is formatted with fmt.Sprint.
func (r *Rig) Command(program string, args ...any) *exec.Cmd {
	switch program {
	case "offstage", "offstaged", "fixture":
		program = Program(program)
	}
	cmd := exec.Command(program)
	for _, arg := range args {
		if several, ok := arg.([]string); ok {
			cmd.Args = append(cmd.Args, several...)
		} else {
			cmd.Args = append(cmd.Args, fmt.Sprint(arg))
		}
	}
	cmd.Dir, cmd.Env = r.Dir, r.Env(nil)
	return cmd
}

// Run runs a program with no input, and waits for it to exit.
func (r *Rig) Run(program string, args ...any) Result {
	r.t.Helper()
	p := r.Start(program, args...)
	_ = p.Stdin.Close()
	return p.Wait()
}

// Must runs a program that has to succeed, and returns its output, trimmed.
func (r *Rig) Must(program string, args ...any) string {
	r.t.Helper()
	return strings.TrimSpace(r.Exits(0, program, args...).Stdout)
}

// Exits runs a program that has to exit with code.
func (r *Rig) Exits(code int, program string, args ...any) Result {
	r.t.Helper()
	p := r.Start(program, args...)
	_ = p.Stdin.Close()
	return p.Exits(code)
}

// Start starts a program.
func (r *Rig) Start(program string, args ...any) *Process {
	r.t.Helper()
	return r.Launch(r.Command(program, args...))
}

// Launch starts a command that Command returned. It supplies standard input, output and error unless they are already
// set.
func (r *Rig) Launch(cmd *exec.Cmd) *Process {
	r.t.Helper()
	p := &Process{Cmd: cmd, r: r, ended: make(chan struct{})}
	var captures []*os.File
	capture := func(stream *io.Writer) string {
		file, err := os.CreateTemp(filepath.Join(r.root, "output"), "")
		Check(r.t, err)
		if captures = append(captures, file); *stream == nil {
			*stream = file
		}
		return file.Name()
	}
	p.stdout, p.stderr = capture(&cmd.Stdout), capture(&cmd.Stderr)
	if cmd.Stdin == nil {
		var err error
		p.Stdin, err = cmd.StdinPipe()
		Check(r.t, err)
	}
	err := cmd.Start()
	for _, file := range captures {
		_ = file.Close()
	}
	Check(r.t, err)
	p.PID = cmd.Process.Pid
	go func() {
		_ = cmd.Wait() // ProcessState has the outcome
		close(p.ended)
	}()
	r.t.Cleanup(p.Kill)
	return p
}

// Stdout returns the output so far.
func (p *Process) Stdout() string { return p.r.Read(p.stdout) }

// Stderr returns the error output so far.
func (p *Process) Stderr() string { return p.r.Read(p.stderr) }

func (p *Process) String() string {
	return fmt.Sprintf("%q\nstdout:\n%s\nstderr:\n%s", p.Cmd.Args, tail(p.Stdout()), tail(p.Stderr()))
}

// Running reports whether the process is still running.
func (p *Process) Running() bool {
	select {
	case <-p.ended:
		return false
	default:
		return true
	}
}

// Line waits for the next line of output, and returns it without its ending.
func (p *Process) Line() string {
	p.r.t.Helper()
	var lines []string
	p.await("another line of output", func() bool {
		lines = strings.Split(p.Stdout(), "\n")
		return len(lines) > p.lines+1
	})
	p.lines++
	return strings.TrimSuffix(lines[p.lines-1], "\r")
}

// Number is like Line, but parses the line as an integer.
func (p *Process) Number() int {
	p.r.t.Helper()
	n, err := strconv.Atoi(p.Line())
	Check(p.r.t, err)
	return n
}

// AwaitStdout waits for the output to match a regular expression, and returns the match and its groups.
func (p *Process) AwaitStdout(pattern string) []string {
	p.r.t.Helper()
	return p.awaitMatch(p.Stdout, pattern)
}

// AwaitStderr is like AwaitStdout, for standard error.
func (p *Process) AwaitStderr(pattern string) []string {
	p.r.t.Helper()
	return p.awaitMatch(p.Stderr, pattern)
}

func (p *Process) awaitMatch(text func() string, pattern string) (match []string) {
	p.r.t.Helper()
	re := regexp.MustCompile(pattern)
	p.await(fmt.Sprintf("%#q", pattern), func() bool { match = re.FindStringSubmatch(text()); return match != nil })
	return match
}

// await waits until done returns true. It fails the test on a timeout, or as soon as the process exits without
// satisfying done.
func (p *Process) await(what string, done func() bool) {
	p.r.t.Helper()
	if eventually(func() bool { return !p.Running() || done() }); !done() {
		p.r.t.Fatalf("gave up waiting for %s from %v", what, p)
	}
}

// Wait waits for the process to end.
func (p *Process) Wait() Result {
	p.r.t.Helper()
	select {
	case <-p.ended:
	case <-time.After(Timeout):
		p.r.t.Fatalf("gave up waiting for the end of %v", p)
	}
	return Result{Stdout: p.Stdout(), Stderr: p.Stderr(), Code: p.Cmd.ProcessState.ExitCode()}
}

// Exits waits for the process, which has to exit with code.
func (p *Process) Exits(code int) Result {
	p.r.t.Helper()
	result := p.Wait()
	if result.Code != code {
		p.r.t.Fatalf("want exit status %d, got %v from %v", code, p.Cmd.ProcessState, p)
	}
	return result
}

// Signal sends the process a signal.
func (p *Process) Signal(signal os.Signal) {
	p.r.t.Helper()
	Check(p.r.t, p.Cmd.Process.Signal(signal))
}

// Kill kills the process, if it is still running, and waits for it to exit.
func (p *Process) Kill() {
	_ = p.Cmd.Process.Kill()
	<-p.ended
}
