//go:build linux

package x11

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/offstage-dev/offstage/internal/hint"
	"github.com/offstage-dev/offstage/internal/proc"
)

// server is a running Xvfb.
type server struct {
	tree    *proc.Tree
	display *display
	process *proc.Child
	output  *proc.Output
	auth    string // the file that it reads its cookie from
	cookie  []byte
	ready   chan os.Signal
	stopped atomic.Bool // by us
}

func startServer(tree *proc.Tree, dir string, order Order) (*server, error) {
	xvfb, err := hint.FindGiven("Xvfb", "--xvfb-path", order.Xvfb)
	if err != nil {
		return nil, err
	}
	s := &server{tree: tree, auth: filepath.Join(dir, "server.auth"), ready: make(chan os.Signal, 1)}
	signal.Notify(s.ready, syscall.SIGUSR1)
	if err := errors.Join(s.newCookie(), os.Setenv("XAUTHORITY", s.auth)); err != nil { // the variable is for our own connections
		return nil, err
	}
	for from := firstDisplay; ; from = s.display.number + 1 {
		if s.display, err = reserveDisplay(from); err != nil {
			return nil, err
		}
		// Xvfb signals its parent whenever it is ready, if it starts with SIGUSR1
		// ignored. Go cannot ignore a signal for a child alone, but a shell can.
		s.process, s.output, err = tree.StartLogged(proc.Command{
			Path: "/bin/sh", Env: os.Environ(), Tethered: true,
			Args: []string{"sh", "-c", `trap "" USR1; exec "$@"`, "sh",
				xvfb, s.display.name(), "-screen", "0", order.Screen, "-auth", s.auth, "-noreset", "-nolisten", "tcp"},
		})
		if err == nil {
			err = s.awaitReady()
		}
		if err == nil {
			return s, nil
		}
		s.clearAway()
		if !strings.Contains(err.Error(), "already active") && !strings.Contains(err.Error(), "already running") {
			return nil, err
		}
	}
}

func (s *server) awaitReady() error {
	select {
	case <-s.ready:
		return nil
	case <-s.process.Done():
		return s.death()
	}
}

func (s *server) death() error {
	return s.output.Explain(fmt.Sprintf("the X server exited with status %d", s.process.Wait()))
}

// newCookie replaces the file whole: a server that found it empty would admit everybody.
func (s *server) newCookie() error {
	s.cookie = make([]byte, 16)
	_, _ = rand.Read(s.cookie)
	if err := os.WriteFile(s.auth+".new", authority("", s.cookie), 0o600); err != nil {
		return err
	}
	return os.Rename(s.auth+".new", s.auth)
}

// reset cuts every client, and clears all that one could leave: properties, keymap, pointer, pixels and access.
func (s *server) reset() error {
	if err := s.newCookie(); err != nil {
		return err
	}
	select {
	case <-s.ready: // a tenant had it reset
	default:
	}
	s.tree.Signal(s.process, syscall.SIGHUP)
	return s.awaitReady()
}

func (s *server) stop() {
	s.stopped.Store(true)
	signal.Stop(s.ready)
	s.tree.End(proc.Grace, nil)
	s.clearAway()
}

// clearAway frees the display of a server that has ended, if there was one.
func (s *server) clearAway() {
	if s != nil {
		s.display.release(s.process)
	}
}

// authority spells an Xauthority file. An empty display matches any.
func authority(display string, cookie []byte) (file []byte) {
	const familyLocal, familyWild = 256, 65535
	host, _ := os.Hostname()
	// Some libraries know only the first; the second survives a change of host name, as in a container.
	for _, family := range []int{familyLocal, familyWild} {
		file = append(file, byte(family>>8), byte(family))
		for _, field := range []string{host, display, "MIT-MAGIC-COOKIE-1", string(cookie)} {
			file = append(append(file, byte(len(field)>>8), byte(len(field))), field...)
		}
	}
	return file
}
