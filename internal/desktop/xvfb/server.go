//go:build linux

// Package xvfb starts an X server on a vacant display, and keeps its cookie.
package xvfb

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/offstage-dev/offstage/internal/hint"
	"github.com/offstage-dev/offstage/internal/proc"
)

// lastDisplay is the highest whose TCP port, which clients try, would exist.
const lastDisplay = 59535

// Options say what server to start.
type Options struct {
	Program string // "" for Xvfb on PATH
	Auth    string // a file of its own, to keep its cookie in
	// First is the lowest display number that will do, or with Exact, the only one.
	First int
	Exact bool
	// Step, if given, is the distance between the numbers that are tried.
	Step int
	// Args follow -noreset and -nolisten tcp, and so can undo them.
	Args []string
	// Log, if given, gets all that it prints.
	Log io.Writer
}

// Server is a running Xvfb. A process has one at a time.
type Server struct {
	tree    *proc.Tree
	display *display
	process *proc.Child
	output  *proc.Output
	auth    string
	cookie  []byte
	ready   chan os.Signal
	stopped atomic.Bool // by us
}

// Start returns once the server takes connections.
func Start(tree *proc.Tree, o Options) (*Server, error) {
	program, err := hint.FindGiven("Xvfb", "--xvfb-path", o.Program)
	if err != nil {
		return nil, err
	}
	s := &Server{tree: tree, auth: o.Auth, ready: make(chan os.Signal, 1)}
	signal.Notify(s.ready, syscall.SIGUSR1)
	if err := s.newCookie(); err != nil {
		return nil, err
	}
	last, taken := o.First, fmt.Errorf("display :%d is in use", o.First)
	if !o.Exact {
		last = max(lastDisplay, o.First)
		taken = fmt.Errorf("every display from :%d to :%d is taken", o.First, last)
	}
	step := max(1, o.Step)
	for from := o.First; ; from = s.display.number + step {
		if s.display, err = reserveDisplay(from, last, step); errors.Is(err, errTaken) {
			return nil, taken
		} else if err != nil {
			return nil, err
		}
		if err = s.launch(program, o); err == nil {
			return s, nil
		}
		s.ClearAway()
		if !strings.Contains(err.Error(), "already active") && !strings.Contains(err.Error(), "already running") {
			return nil, err
		}
	}
}

func (s *Server) launch(program string, o Options) (err error) {
	// Xvfb signals its parent whenever it is ready, if it starts with SIGUSR1
	// ignored. Go cannot ignore a signal for a child alone, but a shell can.
	args := []string{"sh", "-c", `trap "" USR1; exec "$@"`, "sh", program, s.Display(), "-noreset", "-nolisten", "tcp"}
	s.process, s.output, err = s.tree.StartLogged(proc.Command{
		Path: "/bin/sh", Args: append(append(args, o.Args...), "-auth", s.auth), Env: os.Environ(), Tethered: true,
		OwnGroup: true, // out of the reach of Ctrl-C, which its clients may outlast
	})
	if err != nil {
		return err
	}
	if o.Log != nil {
		s.output.CopyTo(o.Log)
	}
	return s.AwaitReady()
}

// Display returns its name, as DISPLAY spells it.
func (s *Server) Display() string { return s.display.name() }

// Socket returns its socket's path, which is also the name of its abstract one.
func (s *Server) Socket() string { return s.display.socket() }

// PID returns its process id.
func (s *Server) PID() int { return s.process.PID }

// AwaitReady follows each Reset, and returns when the server takes connections again.
func (s *Server) AwaitReady() error {
	select {
	case <-s.ready:
		return nil
	case <-s.process.Done():
		return s.death()
	}
}

func (s *Server) death() error {
	return s.output.Explain(fmt.Sprintf("the X server exited with status %d", s.process.Wait()))
}

// Wait blocks until the server has ended, and says why unless Stop was the cause.
func (s *Server) Wait() error {
	if s.process.Wait(); s.stopped.Load() {
		return nil
	}
	return s.death()
}

// newCookie replaces the file whole: a server that found it empty would admit everybody.
func (s *Server) newCookie() error {
	s.cookie = make([]byte, 16)
	_, _ = rand.Read(s.cookie)
	if err := os.WriteFile(s.auth+".new", authority("", s.cookie), 0o600); err != nil {
		return err
	}
	return os.Rename(s.auth+".new", s.auth)
}

// Reset cuts every client, and clears all that one could leave: properties, keymap, pointer, pixels and access.
// The new cookie is made at once; AwaitReady says when the rest is done.
func (s *Server) Reset() error {
	if err := s.newCookie(); err != nil {
		return err
	}
	select {
	case <-s.ready: // a tenant had it reset
	default:
	}
	s.tree.Signal(s.process, syscall.SIGHUP)
	return nil
}

// Stop ends the server, and the rest of its tree.
func (s *Server) Stop() {
	s.stopped.Store(true)
	signal.Stop(s.ready)
	s.tree.End(proc.Grace, nil)
	s.ClearAway()
}

// ClearAway frees the display of a server that has ended, if there was one.
func (s *Server) ClearAway() {
	if s != nil {
		s.display.release(s.process)
	}
}
