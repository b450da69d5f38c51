//go:build unix

package run

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"sync"
	"syscall"

	"github.com/offstage-dev/offstage/internal/shim"
	"github.com/offstage-dev/offstage/internal/system/proc"
)

// Roles are the shims that run needs. The arguments of the run and guard shims are the link's file descriptor,
// the broker's pipe, its runtime folder and the tree's mark. The broker reads the mark, and any arguments after
// it, from their command lines.
var Roles = shim.Roles{shim.RunRole: shimMain((*owner).run), shim.GuardRole: shimMain((*owner).guard), shim.LogRole: continueLog}

// owner is the state of a run or guard shim, which owns the command's process tree.
type owner struct {
	args    []string
	file    *os.File
	link    *link
	tree    *proc.Tree
	exempt  proc.Exempt
	signals chan os.Signal
	status  int // the shim's exit status, which is an attached command's status
	server  int // the pid of the command's own X server, if it has one

	observer *observer
	// stopObserving waits for the evidence, and finishes the recordings. It may be called more than once, and concurrently.
	stopObserving func()
}

func shimMain(role func(*owner)) func([]string) int {
	return func(args []string) int {
		tree, err := proc.NewTree()
		if err != nil || len(args) < 4 {
			return StatusFailed
		}
		fd, _ := strconv.Atoi(args[0])
		syscall.CloseOnExec(fd)
		o := &owner{args: args, file: os.NewFile(uintptr(fd), "link"), tree: tree, exempt: shim.ExemptBroker(args[1], args[2]), signals: make(chan os.Signal, 8)}
		o.link = newLink(o.file)
		catch(o.signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT)
		role(o)
		return o.status
	}
}

// guard is the guard shim's main function. It starts the run shim, and ends the tree if that shim is killed.
func (o *owner) guard() {
	c := shim.Command(shim.RunRole, o.args...)
	c.Files = []*os.File{os.Stdin, os.Stdout, os.Stderr, o.file}
	stopped := make(chan struct{}, 1)
	c.Paused = func(bool) {
		select {
		case stopped <- struct{}{}:
		default:
		}
	}
	inner, err := o.tree.Start(c)
	if err != nil {
		return
	}
	o.link.send(inner.PID)
	_ = o.link.Close()
	for running := true; running; {
		select {
		case <-inner.Done():
			running = false
		case <-stopped: // the command's timeout and its log both depend on the inner shim
			o.tree.Signal(inner, syscall.SIGCONT)
		case <-o.signals:
			o.tree.Signal(inner, syscall.SIGTERM)
			o.tree.Signal(inner, syscall.SIGCONT)
		}
	}
	if inner.Wait() != 0 { // otherwise it has ended the tree, apart from the daemons that it was told to keep
		o.tree.End(proc.Grace, o.exempt)
	}
}

// run is the run shim's main function. It waits for run's startMsg, runs the command, and ends the tree.
func (o *owner) run() {
	var start startMsg
	received := make(chan bool, 1)
	prepareCodecs()
	go func() { received <- o.link.receive(&start) }()
	select {
	case ok := <-received:
		if !ok {
			return
		}
	case sig := <-o.signals:
		o.giveUp(sig)
		return
	}
	stop, ok := o.record(start)
	if !ok {
		return
	}
	o.stopObserving = sync.OnceFunc(stop)
	defer o.stopObserving()
	if start.Log != "" {
		o.runDetached(start)
	} else {
		o.runAttached(start)
	}
	if start.KeepDaemons {
		shim.LeaveReceipt(start.Env.Set["OFFSTAGE_DIR"], o.args[3])
	}
}

// giveUp handles a signal that arrives before the command has started. It reports the status that the signal
// would give.
func (o *owner) giveUp(sig os.Signal) {
	o.status = 128 + int(sig.(syscall.Signal))
	o.link.send(report{Status: o.status, Ended: true})
}

// start starts the command. On failure it sends a report and returns nil.
func (o *owner) start(start startMsg, c proc.Command) *proc.Child {
	c.Path, c.Env, c.Tethered = string(start.Path), start.Env.Environ(), true
	for _, arg := range start.Args {
		c.Args = append(c.Args, string(arg))
	}
	flush := make(chan os.Signal, 1)
	catch(flush, syscall.SIGTERM)
	signal.Stop(flush) // Stop waits until every signal received so far has been delivered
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
		if errors.Is(err, fs.ErrNotExist) { // run found the file, so it is the interpreter that is missing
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

// runAttached runs a command that shares run's terminal and streams, and reports to run when its tree has ended.
func (o *owner) runAttached(start startMsg) {
	job, err := newJobControl(o.tree, start.Timeout, start.Hold.For > 0)
	if err != nil {
		return
	}
	proc.ContinueOnInput(o.file)      // a stopped shim must still notice a forwarded signal, or run's exit
	messages := make(chan controlMsg) // closed when run asks to end the command, or exits
	go func() {
		defer close(messages)
		for m := (controlMsg{}); o.link.receive(&m) && !m.End; {
			messages <- m
		}
	}()
	cleanUp, ok := o.startServer(&start, messages)
	if !ok {
		return
	}
	// The command stays in run's process group, so that it receives the terminal's signals. The shim then leaves
	// the group, so that it survives a SIGKILL to the whole group and can clean up.
	group, session := syscall.Getpgrp(), ownSession()
	child := o.start(start, proc.Command{Paused: job.mirror})
	if child == nil {
		o.tree.End(proc.Grace, o.exempt)
		cleanUp()
		return
	}
	_, _ = syscall.Setsid()

	asked := make(chan struct{})
	go func() {
		defer close(asked)
		for m := range messages {
			if start.Chromium {
				m.Signal = int(signalForChromium(syscall.Signal(m.Signal)))
			}
			job.relay(child, m, group)
		}
	}()
	ended := o.awaitAttached(start, child, asked)
	if ended && start.Chromium {
		closeChromium(o.tree, child)
	}
	if start.Linger && !ended && !o.tree.Empty(o.exempt) {
		job.finish()
		o.status = child.Wait()
		o.linger()
		return
	}
	if start.Hold.For > 0 && !ended {
		job.finish()
		o.await(nil, asked) // run times the hold
	}
	exempt := o.exempt
	if start.KeepDaemons {
		exempt = o.exemptKept(child, session, ended)
	}
	o.tree.End(proc.Grace, exempt)
	cleanUp()
	job.finish()
	o.status = child.Wait()
	o.link.send(report{Status: o.status, Ended: ended, Kept: start.KeepDaemons && !o.tree.Empty(o.exempt)})
}

// await blocks until done is closed, and returns false. It returns true instead if the tree must be ended first.
func (o *owner) await(done, asked <-chan struct{}) (ended bool) {
	for {
		select {
		case <-done:
			return false
		case <-asked:
			return true
		case sig := <-o.signals:
			if sig == syscall.SIGTERM { // any other signal was meant for the group that the shim was about to leave
				return true
			}
		}
	}
}

// startDetached is like start, for a command whose output goes to a log.
func (o *owner) startDetached(start startMsg, output *os.File) *proc.Child {
	// The command gets its own process group. Otherwise its "kill 0" would kill the shims too.
	return o.start(start, proc.Command{Files: []*os.File{os.Stdin, output, output}, OwnGroup: true})
}

// awaitRest blocks until the processes that a command left have exited, apart from its daemons if those are to be kept.
func (o *owner) awaitRest(command *proc.Child, keepDaemons bool) {
	if keepDaemons {
		o.awaitOnlyDaemons(command)
	} else {
		o.tree.AwaitEmpty(o.exempt)
	}
}

// endDetached ends a detached command's tree, and finishes its log.
func (o *owner) endDetached(start startMsg, command *proc.Child, log *commandLog) {
	exempt := o.exempt
	if start.KeepDaemons {
		exempt = o.exemptDaemons(command, ownSession())
	}
	o.tree.End(proc.Grace, exempt)
	if !log.finish() && start.KeepDaemons {
		// A daemon still has the pipe, and would get SIGPIPE if nobody read it.
		c := shim.Command(shim.LogRole, start.Log)
		c.Files = []*os.File{log.output, os.Stdout, os.Stderr}
		_, _ = o.tree.Start(c)
	}
}
