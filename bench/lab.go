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

// lab is one benchmark's own OFFSTAGE_HOME. Its methods abandon the benchmark if they fail.
type lab struct {
	ctx       context.Context
	bin, home string
	cleanups  []func()
}

// abandoned carries a failure out of a benchmark, which can so read as a plain list of steps.
type abandoned struct{ error }

func check(err error) {
	if err != nil {
		panic(abandoned{err})
	}
}

func inLab(ctx context.Context, bin string, measure func(*lab) []figure) (figures []figure, err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case abandoned:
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

// cleanup is run when the benchmark ends, before its broker is stopped.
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
	// A file, as a pipe would add the time until the command's last child has closed it.
	said, err := os.Create(filepath.Join(l.home, "stderr"))
	check(err)
	defer said.Close()
	cmd := l.command(program, args...)
	cmd.Stderr = said
	began := time.Now()
	err = cmd.Run()
	took := time.Since(began)
	if err != nil {
		text, _ := os.ReadFile(said.Name())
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
		l.rest(time.Millisecond)
	}
}

// rest lets the machine fall quiet.
func (l *lab) rest(d time.Duration) {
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

// faster is the figure for a target that is a ratio to a peer.
func faster(what string, ours time.Duration, peerName string, peer time.Duration, times float64) figure {
	ratio := float64(peer) / float64(ours)
	return figure{
		what:   what,
		ours:   fmt.Sprintf("%s (%.1fx)", ms(ours), ratio),
		peer:   ms(peer) + ", " + peerName,
		target: fmt.Sprintf("at least %gx", times),
		met:    ratio >= times,
		ratio:  ratio,
	}
}

// within is the figure for a target that is a most multiple of a floor.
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
