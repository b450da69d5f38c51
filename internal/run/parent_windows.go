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

	"github.com/offstage-dev/offstage/internal/home"
	"github.com/offstage-dev/offstage/internal/proc"
	"github.com/offstage-dev/offstage/internal/shim"
)

// parent is run's handle on the command's parent, the shim.
type parent struct {
	link *link
	// holders lists the processes to hold the lease for.
	holders func() []int
	collect func() // waits for an attached shim
}

// pipes are a link's two directions.
type pipes struct{ in, out *os.File }

func (p pipes) Read(b []byte) (int, error)  { return p.in.Read(b) }
func (p pipes) Write(b []byte) (int, error) { return p.out.Write(b) }
func (p pipes) Close() error                { return errors.Join(p.out.Close(), p.in.Close()) }

func spawn(paths home.Paths, detached bool) (*parent, error) {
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
	p := &parent{link: newLink(ours), collect: func() {}}
	p.holders = sync.OnceValue(func() []int {
		p.link.receive(new(bool)) // it has announced itself
		return []int{cmd.Process.Pid}
	})
	if detached {
		return p, proc.StartDetached(cmd)
	}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	if page, _ := windows.GetConsoleCP(); page == 0 { // we have no console to share, and a new one must not show
		cmd.SysProcAttr.CreationFlags = windows.DETACHED_PROCESS
	}
	p.collect = sync.OnceFunc(func() { _ = cmd.Wait() })
	return p, cmd.Start()
}

// start gives the shim its order. There are no signals to pass on, as the console tells every process that shares it.
func (p *parent) start(o order) {
	outlastConsoleEvents()
	p.link.send(o)
}

// outlastConsoleEvents leaves it to the command what Ctrl-C and Ctrl-Break do.
// They are caught, because a child would inherit their being ignored.
func outlastConsoleEvents() { signal.Notify(make(chan os.Signal, 1), os.Interrupt, syscall.SIGTERM) }

// letGo has nothing to arrange, as the job is the shim's and not ours.
func (p *parent) letGo(start func()) { start() }

// interruption is never the shim's end here, since it is ready before it announces itself.
func (p *parent) interruption() int { return 0 }

// finish waits for the shim. If that was killed, its job has gone with it.
func (p *parent) finish(bool) { p.collect() }

func (p *parent) close() {
	_ = p.link.Close()
	p.collect()
}

// verbatim returns args as they were typed at the end of our own command line.
// Each program splits its own line, and some, cmd.exe among them, by rules of their own.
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
