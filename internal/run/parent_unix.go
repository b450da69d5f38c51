//go:build unix

package run

import (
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

	"github.com/offstage-dev/offstage/internal/home"
	"github.com/offstage-dev/offstage/internal/proc"
	"github.com/offstage-dev/offstage/internal/shim"
)

// relayed are the signals that reach the command if they are sent to run.
// TSTP joins them only at the start, since once it is caught it can no longer stop us.
var relayed = []os.Signal{
	syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2,
	syscall.SIGALRM, syscall.SIGWINCH, syscall.SIGCONT,
}

// catch leaves ignored what the caller had ignored, as nohup does, so that the command inherits that.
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
	// holders lists the processes to hold the lease for.
	holders func() []int

	pid       int
	paths     home.Paths
	tree      *proc.Tree         // for the case that the shim is killed
	witness   chan *proc.Witness // whoever has taken it out may use it
	dismissed bool
	signals   chan os.Signal
	// These two go with the witness.
	relaying bool
	ctrlC    bool // the whole group has had INT

	status syscall.WaitStatus
}

func spawn(paths home.Paths, detached bool) (*parent, error) {
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, err
	}
	syscall.CloseOnExec(ends[0])
	theirs := os.NewFile(uintptr(ends[1]), "link")
	defer theirs.Close()
	p := &parent{link: newLink(os.NewFile(uintptr(ends[0]), "link")), paths: paths}
	if detached {
		return p, p.spawnGuard(theirs)
	}
	// Its end keeps the number that it has, so that the caller's files from 3 on reach the command.
	c := shim.Command(shim.RunRole, strconv.Itoa(ends[1]), paths.Pipe, paths.Runtime)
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

// listen gets ready while the lease is being taken, as that takes milliseconds.
// It then passes on each signal that the command has not had itself.
func (p *parent) listen() {
	witness := proc.NewWitness()
	catch(p.signals, relayed...)
	catch(make(chan os.Signal, 1), syscall.SIGPIPE) // a message of ours must not be the command's end
	p.witness <- witness
	for caught := range p.signals {
		sig, witness := caught.(syscall.Signal), <-p.witness
		group := witness.Saw(sig)
		if p.relaying {
			p.ctrlC = p.ctrlC || group && sig == syscall.SIGINT
			p.link.send(nudge{Signal: int(sig), Group: group})
		} else if slices.Contains(fatal, sig) {
			dieOf(sig)
		}
		p.witness <- witness
	}
}

var fatal = []syscall.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM}

func dieOf(sig syscall.Signal) {
	signal.Reset(sig)
	_ = syscall.Kill(os.Getpid(), sig)
	time.Sleep(time.Second) // another thread may be the one to take it
}

// spawnGuard starts a shim over the shim, to do what run would do if that were killed.
func (p *parent) spawnGuard(theirs *os.File) error {
	c := shim.Command(shim.GuardRole, "3", p.paths.Pipe, p.paths.Runtime)
	cmd := &exec.Cmd{Path: c.Path, Args: c.Args, ExtraFiles: []*os.File{theirs}}
	p.holders = sync.OnceValue(func() []int {
		var inner int
		p.link.receive(&inner)
		return []int{inner, cmd.Process.Pid}
	})
	return proc.StartDetached(cmd)
}

// start gives the shim its order. From now on, signals are the command's.
func (p *parent) start(o order) {
	p.tree, _ = proc.NewTree()
	witness := <-p.witness
	catch(p.signals, syscall.SIGTSTP)
	p.relaying = true
	p.link.send(o)
	p.witness <- witness
}

// finish waits for the shim. If it went without a report, its tree has fallen to us to end.
func (p *parent) finish(reported bool) {
	p.dismissWitness()
	if reported {
		p.collect()
		return
	}
	spare := p.spare()
	p.collect()
	p.tree.End(proc.Grace, spare)
}

// spare knows that a shell that became us by exec may have left us older children, which are not ours to end.
func (p *parent) spare() proc.Spare {
	born, broker := proc.Birth(p.pid), spareBroker(p.paths.Pipe, p.paths.Runtime)
	return func(pid int) bool { return broker(pid) || proc.Birth(pid) < born }
}

func (p *parent) letGo(start func()) { p.tree.LetGo(p.spare(), start) }

// interruption is the status to exit with if a signal to the group caught the shim as it started, and otherwise 0.
func (p *parent) interruption() int {
	if !p.status.Signaled() || !slices.Contains(fatal, p.status.Signal()) {
		return 0
	}
	return 128 + int(p.status.Signal())
}

func (p *parent) collect() {
	for p.pid != 0 {
		if _, err := syscall.Wait4(p.pid, &p.status, 0, nil); !errors.Is(err, syscall.EINTR) {
			p.pid = 0
		}
	}
}

func (p *parent) dismissWitness() {
	if p.witness != nil && !p.dismissed {
		p.dismissed = true
		witness := <-p.witness
		p.ctrlC = p.ctrlC || witness.Saw(syscall.SIGINT)
		witness.Close()
	}
}

func (p *parent) close() {
	_ = p.link.Close()
	p.dismissWitness()
	p.collect()
	// A shell goes on with its loop or script unless Ctrl-C was the death of what it ran. Its $? is 130 either way.
	if p.ctrlC && max(p.status.ExitStatus(), p.interruption()) == 128+int(syscall.SIGINT) && underShell() {
		dieOf(syscall.SIGINT)
	}
}

// underShell says whether we are in the foreground of a terminal that somebody else opened.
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
