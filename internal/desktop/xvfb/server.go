//go:build linux

package xvfb

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/offstage-dev/offstage/internal/system/hint"
	"github.com/offstage-dev/offstage/internal/system/proc"
)

// maxSlots is the highest value that --max allows.
const maxSlots = 256

// options describes the server to start.
type options struct {
	program string // "" for Xvfb on PATH
	dir     string // the folder in which the server's cookie is kept
	// first is the lowest acceptable display number. If exact is set, it is the only acceptable one.
	first int
	exact bool
	// step, if given, is the distance between the numbers that are tried.
	step int
	// args are extra arguments. They come after -noreset and -nolisten tcp, so they can override those.
	args []string
	// log, if not nil, receives all of the server's output.
	log io.Writer
	// early asks for start to return before the server is ready, if clients can connect and wait for it.
	early bool
}

// Server is a running Xvfb. A process may have only one at a time.
type Server struct {
	tree     *proc.Tree
	display  *display
	process  *proc.Child
	output   *proc.Output
	auth     string
	cookie   []byte
	ready    chan os.Signal
	starting bool
}

// StartPooled starts the X server of one of the broker's desktops, and keeps its cookie in dir. The program is ""
// for Xvfb on PATH, dpi is 0 for the server's default, and slot is 0 for a browser's desktop.
//
// Each slot has its own set of display numbers. Otherwise, if a server died, another desktop could take its number
// while its lease was still using it.
//
// If early is set, StartPooled may return a server that is not ready; see Starting.
func StartPooled(tree *proc.Tree, program, dir, screen string, dpi, slot int, early bool) (*Server, error) {
	o := options{program: program, dir: dir, first: firstOfBrowsers, args: []string{"-screen", "0", screen}, early: early}
	if dpi != 0 {
		o.args = append(o.args, "-dpi", strconv.Itoa(dpi))
	}
	if slot != 0 {
		o.first, o.step = firstOfSlots+slot-1, maxSlots
	}
	return start(tree, o)
}

// start starts an X server, and returns once it accepts connections.
func start(tree *proc.Tree, o options) (*Server, error) {
	program, err := hint.FindGiven("Xvfb", "--xvfb-path", o.program)
	if err != nil {
		return nil, err
	}
	s := &Server{tree: tree, auth: filepath.Join(o.dir, "server.auth"), ready: make(chan os.Signal, 1)}
	signal.Notify(s.ready, syscall.SIGUSR1)
	if err := s.newCookie(); err != nil {
		return nil, err
	}
	last, taken := o.first, fmt.Errorf("display :%d is in use", o.first)
	if !o.exact {
		last = max(LastDisplay, o.first)
		taken = fmt.Errorf("every display from :%d to :%d is taken", o.first, last)
	}
	step := max(1, o.step)
	for from := o.first; ; from = s.display.number + step {
		if s.display, err = reserveDisplay(from, last, step); errors.Is(err, errTaken) {
			return nil, taken
		} else if err != nil {
			return nil, err
		}
		if err = s.launch(program, o); err == nil {
			return s, nil
		}
		s.ReleaseDisplay()
		if !strings.Contains(err.Error(), "already active") && !strings.Contains(err.Error(), "already running") {
			return nil, err
		}
	}
}

func (s *Server) launch(program string, o options) (err error) {
	// Xvfb signals its parent whenever it is ready, if it starts with SIGUSR1
	// ignored. Go cannot ignore a signal for a child alone, but a shell can.
	script := `trap "" USR1; exec "$@"`
	var sockets []*os.File
	if o.early && takesSockets(program) && s.display.linkSocket(o.dir) == nil {
		sockets = s.display.listen()
	}
	if s.starting = sockets != nil; s.starting {
		script = fmt.Sprintf(`cd "$0" || exit; export LISTEN_PID=$$ LISTEN_FDS=%d; %s`, len(sockets), script)
	}
	args := []string{"sh", "-c", script, o.dir, program, s.Display(), "-noreset", "-nolisten", "tcp"}
	s.process, s.output, err = s.tree.StartLogged(proc.Command{
		Path: "/bin/sh", Args: append(append(args, o.args...), "-auth", s.auth), Env: os.Environ(), Tethered: true,
		OwnGroup: true, // so that Ctrl-C does not reach the server, since its clients may survive the signal
	}, sockets...)
	for _, socket := range sockets {
		_ = socket.Close() // so that waiting clients are disconnected if the server exits
	}
	if err != nil || s.starting {
		return err
	}
	if o.log != nil {
		s.output.CopyTo(o.log)
	}
	return s.AwaitReady()
}

// Starting reports whether the server was started early, and AwaitReady has not been called yet.
func (s *Server) Starting() bool { return s.starting }

// Display returns the display's name in the format of the DISPLAY variable.
func (s *Server) Display() string { return s.display.name() }

// Socket returns the path of the server's socket, which is also the name of its abstract socket.
func (s *Server) Socket() string { return s.display.socket() }

// PID returns the server's process id.
func (s *Server) PID() int { return s.process.PID }

// Output returns what the server prints.
func (s *Server) Output() *proc.Output { return s.output }

// AwaitReady blocks until the server accepts connections. Call it after each Reset, and if it is Starting.
func (s *Server) AwaitReady() error {
	s.starting = false
	select {
	case <-s.ready:
		return nil
	case <-s.process.Done():
		return s.Wait()
	}
}

// Wait blocks until the server has exited, and returns an error with its exit status and last output.
func (s *Server) Wait() error {
	return s.output.Explain(fmt.Sprintf("the X server exited with status %d", s.process.Wait()))
}

// newCookie generates a cookie and replaces the cookie file atomically, because a server that found the file
// empty would admit every client.
func (s *Server) newCookie() error {
	s.cookie = randomCookie()
	if err := os.WriteFile(s.auth+".new", authority("", s.cookie), 0o600); err != nil {
		return err
	}
	return os.Rename(s.auth+".new", s.auth)
}

// Reset disconnects every client, and clears all state that a client could leave: properties, keymap, pointer,
// pixels and access control. The new cookie is ready when Reset returns. Call AwaitReady to wait for the rest;
// it fails if the server exits instead.
func (s *Server) Reset() error {
	if err := s.newCookie(); err != nil {
		return err
	}
	select {
	case <-s.ready: // discard the signal from a reset that a client caused
	default:
	}
	s.output.Forget()
	s.tree.Signal(s.process, syscall.SIGHUP)
	return nil
}

// Stop ends the server, and the rest of its tree.
func (s *Server) Stop() {
	signal.Stop(s.ready)
	s.tree.End(proc.Grace, nil)
	s.ReleaseDisplay()
}

// ReleaseDisplay releases the display of a server that has exited. It does nothing if s is nil.
func (s *Server) ReleaseDisplay() {
	if s != nil {
		s.display.release(s.process)
	}
}
