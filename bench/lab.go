//go:build linux

package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/offstage-dev/offstage/client"
	"github.com/offstage-dev/offstage/protocol"
)

// lab is the environment of one benchmark, with its own OFFSTAGE_HOME. Its methods abort the benchmark if they fail.
type lab struct {
	ctx       context.Context
	bin, home string
	cleanups  []func()
}

// aborted is the panic value that carries an error out of a benchmark, so that benchmarks need no error handling of
// their own.
type aborted struct{ error }

func check(err error) {
	if err != nil {
		panic(aborted{err})
	}
}

func inLab(ctx context.Context, bin string, measure func(*lab) []figure) (figures []figure, err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case aborted:
			err = cause.error
		default:
			panic(cause)
		}
	}()
	l := &lab{ctx: ctx}
	l.bin, err = filepath.Abs(bin)
	check(err)
	l.home, err = os.MkdirTemp("", "bench")
	check(err)
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "OFFSTAGE_") {
			check(os.Unsetenv(name))
		}
	}
	check(os.Setenv("OFFSTAGE_HOME", l.home))
	defer l.close()
	return measure(l), nil
}

func (l *lab) close() {
	for _, cleanup := range slices.Backward(l.cleanups) {
		cleanup()
	}
	_ = exec.Command(filepath.Join(l.bin, "offstage"), "stop").Run() // there may be no broker
	_ = os.RemoveAll(l.home)
}

// cleanup registers f to run when the benchmark ends, before its broker is stopped.
func (l *lab) cleanup(f func()) { l.cleanups = append(l.cleanups, f) }

func (l *lab) command(program string, args ...string) *exec.Cmd {
	check(l.ctx.Err())
	if program == "offstage" || program == "offstaged" {
		program = filepath.Join(l.bin, program)
	}
	return exec.Command(program, args...)
}

// run runs a command that has to succeed, and returns how long it took.
func (l *lab) run(program string, args ...string) time.Duration {
	// Use a file, because with a pipe cmd.Run would also wait for the command's last child to close it.
	stderr, err := os.Create(filepath.Join(l.home, "stderr"))
	check(err)
	defer stderr.Close()
	cmd := l.command(program, args...)
	cmd.Stderr = stderr
	began := time.Now()
	err = cmd.Run()
	took := time.Since(began)
	if err != nil {
		text, _ := os.ReadFile(stderr.Name())
		check(fmt.Errorf("%s: %w\n%s", cmd, err, text))
	}
	return took
}

// connect connects to the lab's broker, starting it if need be.
func (l *lab) connect() *client.Client {
	c, err := client.Connect(l.ctx, client.Options{Name: "bench", Exe: filepath.Join(l.bin, "offstaged")})
	check(err)
	l.cleanup(func() { _ = c.Close() })
	return c
}

func (l *lab) await(c *client.Client, done func(protocol.Status) bool) {
	ctx, cancel := context.WithTimeout(l.ctx, time.Minute)
	defer cancel()
	for {
		status, err := c.Status(ctx)
		if check(err); done(status) {
			return
		}
		l.sleep(time.Millisecond)
	}
}

// sleep waits for d, usually to let the machine become idle. It aborts the benchmark if that is interrupted.
func (l *lab) sleep(d time.Duration) {
	select {
	case <-time.After(d):
	case <-l.ctx.Done():
		check(l.ctx.Err())
	}
}

func median(samples []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(samples))[len(samples)/2]
}

func ms(d time.Duration) string { return fmt.Sprintf("%.1f ms", d.Seconds()*1000) }

// faster returns a figure whose target is that ours is faster than peer by at least the given factor.
func faster(what string, ours time.Duration, peerName string, peer time.Duration, times float64) figure {
	ratio := float64(peer) / float64(ours)
	return figure{
		what:   what,
		ours:   fmt.Sprintf("%s (%.2fx)", ms(ours), ratio),
		peer:   ms(peer) + ", " + peerName,
		target: fmt.Sprintf("at least %gx", times),
		met:    ratio >= times,
		ratio:  ratio,
	}
}

// within returns a figure whose target is that ours is at most the given multiple of floor.
func within(what string, ours time.Duration, floorName string, floor time.Duration, times float64) figure {
	ratio := float64(ours) / float64(floor)
	micro := func(d time.Duration) string { return fmt.Sprintf("%.1f µs", d.Seconds()*1e6) }
	return figure{
		what:   what,
		ours:   fmt.Sprintf("%s (%.2fx)", micro(ours), ratio),
		peer:   micro(floor) + ", " + floorName,
		target: fmt.Sprintf("at most %gx", times),
		met:    ratio <= times,
		ratio:  ratio,
	}
}
