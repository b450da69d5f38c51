package run

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/windows"

	"github.com/offstage-dev/offstage/internal/shim"
	"github.com/offstage-dev/offstage/internal/system/home"
	"github.com/offstage-dev/offstage/internal/system/proc"
)

// parent is run's handle on the command's parent, the shim.
type parent struct {
	link *link
	// holders returns the pids of the processes that should hold the lease.
	holders func() []int
	reap    func() // waits for an attached shim

	interrupted <-chan struct{} // closed at the first console event after the command has started
}

// pipes joins two pipes, one for each direction, into the connection for a link.
type pipes struct{ in, out *os.File }

func (p pipes) Read(b []byte) (int, error)  { return p.in.Read(b) }
func (p pipes) Write(b []byte) (int, error) { return p.out.Write(b) }
func (p pipes) Close() error                { return errors.Join(p.out.Close(), p.in.Close()) }

func spawn(paths home.Paths, o Options) (*parent, error) {
	var ours, theirs pipes
	defer func() { _ = theirs.Close() }()
	var err error
	if ours.in, theirs.out, err = os.Pipe(); err != nil {
		return nil, err
	}
	if theirs.in, ours.out, err = os.Pipe(); err != nil {
		return nil, err
	}
	inherited := []syscall.Handle{syscall.Handle(theirs.in.Fd()), syscall.Handle(theirs.out.Fd())}
	c := shim.Command(shim.RunRole, fmt.Sprint(inherited[0]), fmt.Sprint(inherited[1]), paths.Pipe)
	cmd := &exec.Cmd{Path: c.Path, Args: c.Args, SysProcAttr: &syscall.SysProcAttr{AdditionalInheritedHandles: inherited}}
	p := &parent{link: newLink(ours), reap: func() {}}
	p.holders = sync.OnceValue(func() []int {
		p.link.receive(new(bool)) // wait until the shim has called shim.Announce
		return []int{cmd.Process.Pid}
	})
	if o.Detach {
		return p, proc.StartDetached(cmd)
	}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	// If this process has no console to share, the shim must not open a new console window.
	if page, _ := windows.GetConsoleCP(); page == 0 {
		cmd.SysProcAttr.CreationFlags = windows.DETACHED_PROCESS
	}
	p.reap = sync.OnceFunc(func() { _ = cmd.Wait() })
	return p, cmd.Start()
}

// start tells the shim to start the command. No signals need forwarding, because a console sends its events to
// every process that shares it.
func (p *parent) start(o startMsg) {
	p.interrupted = noticeConsoleEvents()
	p.link.send(o)
}

// end asks the shim to end the command.
func (p *parent) end() { p.link.send(controlMsg{End: true}) }

// surviveConsoleEvents keeps Ctrl-C and Ctrl-Break from ending this process, so that the command decides what
// they do. They are caught rather than ignored, because a child would inherit the ignored state.
func surviveConsoleEvents() { signal.Notify(make(chan os.Signal, 1), os.Interrupt, syscall.SIGTERM) }

// withoutAdopting just calls start. The job belongs to the shim, so a broker that run starts is not in it.
func (p *parent) withoutAdopting(start func()) { start() }

// stopRelaying does nothing, because no Windows desktop is lent while it is starting.
func (*parent) stopRelaying() {}

// interruption returns 0. A console event cannot interrupt the shim's startup, because the shim catches those
// events before it announces itself.
func (p *parent) interruption() int { return 0 }

// leave stops waiting for a shim that will outlive this process.
func (p *parent) leave(int) { p.reap = func() {} }

// finish waits for the shim to exit. If the shim was killed, its job has ended the tree.
func (p *parent) finish(bool) { p.reap() }

func (p *parent) close() {
	_ = p.link.Close()
	p.reap()
}

// verbatim returns args as they were typed at the end of this process's command line. That text is needed
// because each Windows program parses its own command line, and some, such as cmd.exe, use their own rules.
func verbatim(args []string) string {
	shortest := len(strings.Join(args, " "))
	for rest := windows.UTF16PtrToString(windows.GetCommandLine()); len(rest) > shortest; {
		_, rest, _ = strings.Cut(rest, " ")
		if split, err := windows.DecomposeCommandLine("program " + rest); err == nil && slices.Equal(split[1:], args) {
			return rest
		}
	}
	return ""
}
