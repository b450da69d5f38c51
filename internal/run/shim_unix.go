//go:build unix

package run

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/offstage-dev/offstage/internal/proc"
	"github.com/offstage-dev/offstage/internal/shim"
)

// Roles are the shims that run needs. Each takes its link's descriptor, the broker's pipe and its runtime folder.
var Roles = shim.Roles{shim.RunRole: play((*owner).run), shim.GuardRole: play((*owner).guard)}

// owner is a shim's state.
type owner struct {
	args    []string
	file    *os.File
	link    *link
	tree    *proc.Tree
	spare   proc.Spare
	signals chan os.Signal
	stopped atomic.Bool // the command is, as by Ctrl-Z
	status  int         // to exit with: an attached command's own

	mirroring sync.Mutex // held while stopped is changed and run is told
}

func play(role func(*owner)) func([]string) int {
	return func(args []string) int {
		tree, err := proc.NewTree()
		if err != nil || len(args) != 3 {
			return StatusFailed
		}
		fd, _ := strconv.Atoi(args[0])
		syscall.CloseOnExec(fd)
		o := &owner{args: args, file: os.NewFile(uintptr(fd), "link"), tree: tree, spare: spareBroker(args[1], args[2]), signals: make(chan os.Signal, 8)}
		o.link = newLink(o.file)
		catch(o.signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT)
		role(o)
		return o.status
	}
}

// spareBroker picks out our own broker and its shims. A nested run may have
// brought them back, which leaves them in this tree while others rely on them.
// A remote broker's stand-in ends by itself, once it has given its lease back.
func spareBroker(pipe, runtime string) proc.Spare {
	return func(pid int) bool {
		line := proc.Args(pid)
		if role, args, ok := shim.Parse(line); ok {
			return role == shim.RemoteRole || len(args) == 1 && strings.HasPrefix(args[0], runtime+"/")
		}
		return len(line) > 1 && line[1] == "--serve" && slices.Contains(line, pipe)
	}
}

func (o *owner) guard() {
	c := shim.Command(shim.RunRole, o.args...)
	c.Files = []*os.File{os.Stdin, os.Stdout, os.Stderr, o.file}
	inner, err := o.tree.Start(c)
	if err != nil {
		return
	}
	o.link.send(inner.PID)
	_ = o.link.Close()
	select {
	case <-inner.Done():
	case <-o.signals:
		o.tree.Signal(inner, syscall.SIGTERM)
		o.tree.Signal(inner, syscall.SIGCONT)
		inner.Wait()
	}
	o.tree.End(proc.Grace, o.spare)
}

func (o *owner) run() {
	var start order
	ordered := make(chan bool, 1)
	go func() { ordered <- o.link.receive(&start) }()
	select {
	case ok := <-ordered:
		if !ok {
			return
		}
	case sig := <-o.signals:
		o.giveUp(sig)
		return
	}
	stopRecording, ok := o.record(start)
	if !ok {
		return
	}
	defer stopRecording()
	if start.Log != "" {
		o.runDetached(start)
	} else {
		o.runAttached(start)
	}
}

// giveUp is for a signal that comes before there is a command to have it.
func (o *owner) giveUp(sig os.Signal) {
	o.status = 128 + int(sig.(syscall.Signal))
	o.link.send(report{Status: o.status, Ended: true})
}

// start starts the command, or reports why it cannot.
func (o *owner) start(start order, c proc.Command) *proc.Child {
	c.Path, c.Env, c.Tethered = string(start.Path), proc.Environ(start.Env), true
	if start.Desktop != "" {
		c.Env = slices.DeleteFunc(c.Env, func(v string) bool { return strings.HasPrefix(v, "WAYLAND_SOCKET=") })
	}
	for _, arg := range start.Args {
		c.Args = append(c.Args, string(arg))
	}
	flush := make(chan os.Signal, 1)
	catch(flush, syscall.SIGTERM)
	signal.Stop(flush) // which waits until every signal so far has been delivered
	if len(o.signals) > 0 {
		o.giveUp(<-o.signals)
		return nil
	}
	name := c.Args[0]
	child, err := o.tree.Start(c)
	if errors.Is(err, syscall.ENOEXEC) && isText(c.Path) { // as a shell does with a script that has no #! line
		c.Path, c.Args = "/bin/sh", append([]string{"sh", c.Path}, c.Args[1:]...)
		child, err = o.tree.Start(c)
	}
	if err != nil {
		status, why := cannotRun(name, err)
		if errors.Is(err, fs.ErrNotExist) { // run had found the file itself
			why = fmt.Errorf("%s names an interpreter that is missing; check its #! line, and that its lines do not end in CR LF", name)
		}
		o.link.send(report{Status: status, Failure: why.Error()})
	}
	return child
}

func isText(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	head := make([]byte, 128)
	n, _ := file.Read(head)
	return !slices.Contains(head[:n], 0)
}

func (o *owner) runAttached(start order) {
	runner, err := proc.Open(os.Getppid())
	if err != nil {
		return
	}
	// The shell watches run, so run must stop and go on when the command does.
	mirror := func(stopped bool) {
		o.mirroring.Lock()
		defer o.mirroring.Unlock()
		if o.stopped.Store(stopped); stopped {
			_ = runner.Signal(syscall.SIGSTOP)
		} else {
			_ = runner.Signal(syscall.SIGCONT)
		}
	}
	nudges := make(chan nudge) // closed when run asks for the end, or has gone
	go func() {
		defer close(nudges)
		for n := (nudge{}); o.link.receive(&n) && !n.End; {
			nudges <- n
		}
	}()
	putAway, ok := o.serve(start, nudges)
	if !ok {
		return
	}
	// The command stays in run's group, where the terminal reaches it. The shim
	// then leaves, so that a KILL to that whole group leaves somebody to clear up.
	group := syscall.Getpgrp()
	child := o.start(start, proc.Command{Paused: mirror})
	if child == nil {
		o.tree.End(proc.Grace, o.spare)
		putAway()
		return
	}
	_, _ = syscall.Setsid()

	asked := make(chan struct{})
	go func() {
		defer close(asked)
		for n := range nudges {
			if start.Chromium && n.Signal == int(syscall.SIGTERM) {
				n.Signal = int(chromiumQuit)
			}
			o.relay(child, n, group)
		}
	}()
	ended := o.await(child.Done(), asked)
	if ended && start.Chromium {
		o.closeChromium(child)
	}
	o.tree.End(proc.Grace, o.spare)
	putAway()
	if o.stopped.Load() {
		mirror(false)
	}
	o.status = child.Wait()
	o.link.send(report{Status: o.status, Ended: ended})
}

const (
	// chromiumQuit has Chromium write out its cookies, which TERM does not.
	chromiumQuit     = syscall.SIGHUP
	chromiumPatience = 15 * time.Second
)

func (o *owner) closeChromium(child *proc.Child) {
	o.tree.Signal(child, chromiumQuit)
	o.tree.Signal(child, syscall.SIGCONT)
	select {
	case <-child.Done():
	case <-time.After(chromiumPatience):
	}
}

func (o *owner) relay(child *proc.Child, n nudge, group int) {
	sig := syscall.Signal(n.Signal)
	own, _ := syscall.Getpgid(child.PID)
	hadIt := n.Group && own == group
	if !hadIt && (sig != syscall.SIGCONT || o.onlyRunGoesOn()) {
		o.tree.Signal(child, sig)
	}
}

// onlyRunGoesOn tells a CONT that is news from the echo of our own, and from one that a later stop has overtaken.
func (o *owner) onlyRunGoesOn() bool {
	if o.stopped.Load() {
		time.Sleep(100 * time.Millisecond) // that may be old news, of a stop before the last fg
	}
	o.mirroring.Lock()
	defer o.mirroring.Unlock()
	return o.stopped.Load() && !proc.Stopping(os.Getppid())
}

// await waits until done, or until the tree must be ended, and says which.
func (o *owner) await(done, asked <-chan struct{}) (ended bool) {
	for {
		select {
		case <-done:
			return false
		case <-asked:
			return true
		case sig := <-o.signals:
			if sig == syscall.SIGTERM { // any other was for the group that the shim was just leaving
				return true
			}
		}
	}
}

func (o *owner) runDetached(start order) {
	log, err := os.OpenFile(start.Log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		o.link.send(report{Status: StatusFailed, Failure: fmt.Sprintf("cannot make the command's log: %v", err)})
		return
	}
	// In a group of its own, or its "kill 0" would be the shims' end.
	if o.start(start, proc.Command{Files: []*os.File{os.Stdin, log, log}, OwnGroup: true}) == nil {
		return
	}
	o.link.send(report{})
	empty, overdue := make(chan struct{}), make(chan struct{})
	go func() { o.tree.AwaitEmpty(o.spare); close(empty) }()
	if start.Timeout > 0 {
		time.AfterFunc(start.Timeout, func() {
			fmt.Fprintf(log, "offstage: the command was ended after %s (--timeout)%s\n", start.Timeout, start.Capture.saveScreen(context.Background()))
			close(overdue)
		})
	}
	o.await(empty, overdue)
	o.tree.End(proc.Grace, o.spare)
}
