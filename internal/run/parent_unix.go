//go:build unix

package run

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/offstage-dev/offstage/internal/shim"
	"github.com/offstage-dev/offstage/internal/system/home"
	"github.com/offstage-dev/offstage/internal/system/proc"
)

// relayed lists the signals that run forwards to the command. SIGTSTP is added only when the command starts,
// because once it has been caught it can no longer stop this process.
var relayed = []os.Signal{
	syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2,
	syscall.SIGALRM, syscall.SIGWINCH, syscall.SIGCONT,
}

// catch is like signal.Notify, but skips signals that were ignored when this process started, as under nohup.
// They stay ignored so that the command inherits that.
func catch(signals chan<- os.Signal, which ...os.Signal) {
	for _, sig := range which {
		if !signal.Ignored(sig) {
			signal.Notify(signals, sig)
		}
	}
}

// parent is run's handle on the command's parent, the shim.
type parent struct {
	link *link
	// holders returns the pids of the processes that should hold the lease.
	holders func() []int

	pid       int
	paths     home.Paths
	tree      *proc.Tree         // used to end the command's processes if the shim is killed
	witness   chan *proc.Witness // acts as a lock: receive the witness to use it, then send it back
	dismissed *proc.Witness      // the witness, once it has been taken for good
	signals   chan os.Signal
	// These three fields may be used only while holding the witness.
	relaying bool
	ctrlC    bool // the whole process group has received SIGINT
	hold     holdSignals

	status syscall.WaitStatus
}

func spawn(paths home.Paths, o Options) (*parent, error) {
	if err := proc.CheckProcfs(); err != nil {
		return nil, err
	}
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, err
	}
	syscall.CloseOnExec(ends[0])
	_ = syscall.SetNonblock(ends[0], true) // a blocking read would need a thread of its own
	theirs := os.NewFile(uintptr(ends[1]), "link")
	defer theirs.Close()
	p := &parent{link: newLink(os.NewFile(uintptr(ends[0]), "link")), paths: paths}
	args := []string{paths.Pipe, paths.Runtime, proc.Mark()}
	if o.KeepDaemons {
		args = append(args, shim.KeepDaemonsArg)
	}
	if o.Detach {
		quit := make(chan os.Signal, 1)
		catch(quit, syscall.SIGQUIT)
		go func() { <-quit; dieOf(syscall.SIGQUIT) }()
		return p, p.spawnGuard(theirs, args)
	}
	// The shim's end of the link keeps its descriptor number, so that the caller's descriptors 3 and up reach
	// the command unchanged.
	c := shim.Command(shim.RunRole, append([]string{strconv.Itoa(ends[1])}, args...)...)
	if p.pid, err = syscall.ForkExec(c.Path, c.Args, &syscall.ProcAttr{Env: append(c.Env, proc.Mark()), Files: []uintptr{0, 1, 2}}); err != nil {
		return nil, err
	}
	_ = theirs.Close()
	p.holders = func() []int { return []int{p.pid} }
	p.witness = make(chan *proc.Witness, 1)
	p.signals = make(chan os.Signal, 16)
	go p.listen()
	return p, nil
}

// listen sets up signal handling, which takes a few milliseconds and so runs while the lease is being taken. It
// then forwards signals to the shim, which delivers those that the command has not already received.
func (p *parent) listen() {
	witness := proc.NewWitness()
	catch(p.signals, relayed...)
	catch(make(chan os.Signal, 1), syscall.SIGPIPE) // writing a message to a closed pipe must not kill run, and with it the command
	prepareCodecs()
	p.witness <- witness
	for caught := range p.signals {
		sig, witness := caught.(syscall.Signal), <-p.witness
		group := witness.Saw(sig)
		if p.relaying {
			p.ctrlC = p.ctrlC || group && sig == syscall.SIGINT
			if !p.hold.intercept(sig) {
				p.link.send(controlMsg{Signal: int(sig), Group: group})
			}
		} else if slices.Contains(fatal, sig) {
			dieOf(sig)
		}
		p.witness <- witness
	}
}

// prepareCodecs makes encoding/json analyze the messages' types, which it does at their first use. Each side calls it
// while the lease is being taken, so that the command does not wait for that work.
func prepareCodecs() {
	for _, message := range []any{&startMsg{}, &report{}} {
		text, _ := json.Marshal(message)
		_ = json.Unmarshal(text, message)
	}
}

var fatal = []syscall.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM}

func dieOf(sig syscall.Signal) {
	if sig == syscall.SIGQUIT { // Go would print every goroutine's stack
		os.Exit(128 + int(sig))
	}
	signal.Reset(sig)
	_ = syscall.Kill(os.Getpid(), sig)
	time.Sleep(time.Second) // the signal may be delivered to another thread
}

// spawnGuard starts a guard shim, which starts the run shim as its child. If the run shim is killed, the guard
// ends the tree, as run does for an attached command.
func (p *parent) spawnGuard(theirs *os.File, args []string) error {
	c := shim.Command(shim.GuardRole, append([]string{"3"}, args...)...)
	cmd := &exec.Cmd{Path: c.Path, Args: c.Args, Env: append(c.Env, proc.Mark()), ExtraFiles: []*os.File{theirs}}
	p.holders = sync.OnceValue(func() []int {
		var inner int
		p.link.receive(&inner)
		return []int{inner, cmd.Process.Pid}
	})
	return proc.StartDetached(cmd)
}

// start tells the shim to start the command. From then on, signals are forwarded to the command.
func (p *parent) start(o startMsg) {
	p.tree, _ = proc.NewTree()
	witness := <-p.witness
	catch(p.signals, syscall.SIGTSTP)
	p.relaying = true
	p.link.send(o)
	p.witness <- witness
}

// stopRelaying lets signals end this process again, once the command has ended.
func (*parent) stopRelaying() { signal.Reset(syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM) }

// end asks the shim to end the command, even if the shim is stopped.
func (p *parent) end() {
	p.link.send(controlMsg{End: true})
	_ = syscall.Kill(p.pid, syscall.SIGCONT)
}

// leave stops waiting for a shim that will outlive this process, and would otherwise have exited with status.
func (p *parent) leave(status int) { p.pid, p.status = 0, syscall.WaitStatus(status<<8) }

// finish waits for the shim to exit. If the shim sent no report, this process has adopted its tree, and finish ends it.
func (p *parent) finish(reported bool) {
	p.dismissWitness()
	if reported {
		p.reap()
		return
	}
	p.closeWitness()
	exempt := p.exempt()
	p.reap()
	p.tree.End(proc.Grace, exempt)
	sweepServers()
}

// exempt matches the processes that run must not end: the broker and its shims, and any process older than our
// shim. A shell that started run with exec may have left it such older children.
func (p *parent) exempt() proc.Exempt {
	born, broker := proc.Birth(p.pid), shim.ExemptBroker(p.paths.Pipe, p.paths.Runtime)
	return func(pid int) bool { return broker(pid) || proc.Birth(pid) < born }
}

func (p *parent) withoutAdopting(start func()) { p.tree.WithoutAdopting(p.exempt(), start) }

// interruption returns the status to exit with if a signal to the process group killed the shim while it was
// starting. Otherwise it returns 0.
func (p *parent) interruption() int {
	if !p.status.Signaled() || !slices.Contains(fatal, p.status.Signal()) {
		return 0
	}
	return 128 + int(p.status.Signal())
}

func (p *parent) reap() {
	for p.pid != 0 {
		if _, err := syscall.Wait4(p.pid, &p.status, 0, nil); !errors.Is(err, syscall.EINTR) {
			p.pid = 0
		}
	}
}

// dismissWitness stops forwarding signals, and tells the witness to exit without waiting for it.
func (p *parent) dismissWitness() {
	if p.witness != nil && p.dismissed == nil {
		p.dismissed = <-p.witness
		p.ctrlC = p.ctrlC || p.dismissed.Saw(syscall.SIGINT)
		p.dismissed.Dismiss()
	}
}

func (p *parent) closeWitness() {
	if p.dismissWitness(); p.dismissed != nil {
		p.dismissed.Close()
	}
}

func (p *parent) close() {
	_ = p.link.Close()
	p.closeWitness()
	p.reap()
	// A shell continues its loop or script after Ctrl-C unless its child died of SIGINT, so die of that signal.
	// The shell's $? is 130 either way. Ctrl-C during a hold ends only the hold.
	if p.ctrlC && p.hold.ending == nil && max(p.status.ExitStatus(), p.interruption()) == 128+int(syscall.SIGINT) && underShell() {
		dieOf(syscall.SIGINT)
	}
}

// underShell reports whether this process is in the foreground of a terminal whose session another process leads.
func underShell() bool {
	terminal, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer terminal.Close()
	foreground, err := unix.IoctlGetInt(int(terminal.Fd()), unix.TIOCGPGRP)
	session, _ := unix.Getsid(0)
	return err == nil && foreground == syscall.Getpgrp() && session != os.Getpid()
}

func verbatim([]string) string { return "" }
