package run

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"sync"

	"github.com/offstage-dev/offstage/internal/shim"
	"github.com/offstage-dev/offstage/internal/system/ipc"
	"github.com/offstage-dev/offstage/internal/system/proc"
	"github.com/offstage-dev/offstage/internal/system/win32"
)

// Roles has the only shim that run needs on Windows. Its arguments are the link's two handles and the broker's
// pipe. There is no guard shim, because the job ends the tree if the shim is killed.
var Roles = shim.Roles{shim.RunRole: shimMain}

// desktopsAreRecreated is true under Wine, which destroys an unused desktop and creates it again for the next program. It is
// then not an error if the desktop cannot be opened.
var desktopsAreRecreated bool

// owner is a shim's state.
type owner struct {
	link    *link
	tree    *proc.Tree
	pipe    string
	revoked <-chan struct{}

	observer *observer
	// stopObserving waits for the evidence, and finishes the recordings. It may be called more than once, and concurrently.
	stopObserving func()
}

func shimMain(args []string) int {
	surviveConsoleEvents()
	tree, err := proc.NewTree()
	if err != nil || len(args) != 3 {
		return StatusFailed
	}
	o := &owner{link: newLink(pipes{in: inherit(args[0]), out: inherit(args[1])}), tree: tree, pipe: args[2]}
	if o.revoked, err = shim.Announce(); err != nil {
		return StatusFailed
	}
	o.link.send(true)

	var start startMsg
	received := make(chan bool, 1)
	go func() { received <- o.link.receive(&start) }()
	select {
	case ok := <-received:
		if ok {
			o.run(start)
		}
	case <-o.revoked:
		o.link.send(report{Status: StatusFailed, Ended: true})
	}
	return 0
}

func inherit(handle string) *os.File {
	value, _ := strconv.ParseUint(handle, 10, 64)
	return os.NewFile(uintptr(value), "link")
}

func (o *owner) run(start startMsg) {
	// Hold the desktop open. A console program does not, so the desktop would be destroyed if the broker crashed.
	if start.Desktop != "" {
		desktop, err := win32.OpenDesktop(start.Desktop)
		if err == nil {
			defer desktop.Close()
		} else if !desktopsAreRecreated {
			o.link.send(report{Status: StatusFailed, Failure: fmt.Sprintf(
				"cannot open desktop %s: %v; a desktop can be used only in the Windows session and window station of its broker", start.Desktop, err)})
			return
		}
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
}

// start starts the command. On failure it sends a report and returns nil.
func (o *owner) start(start startMsg, files []*os.File) *proc.Child {
	c := proc.Command{Path: string(start.Path), Verbatim: start.Verbatim, Env: start.Env.Environ(), Desktop: start.Desktop, Files: files}
	for _, arg := range start.Args {
		c.Args = append(c.Args, string(arg))
	}
	child, err := o.tree.Start(c)
	if err != nil {
		status, why := cannotRun(c.Args[0], err)
		o.link.send(report{Status: status, Failure: why.Error()})
	}
	return child
}

// isBroker reports whether pid is our own broker. A nested run may have restarted the broker, which puts it in
// this tree although other clients rely on it.
func (o *owner) isBroker(pid int) bool {
	p, err := proc.Open(pid)
	if err != nil {
		return false
	}
	defer p.Close()
	if name := p.Name(); name != "offstaged.exe" && name != "tbbroker.exe" {
		return false
	}
	ctx, cancel := context.WithTimeout(context.Background(), releaseTimeout)
	defer cancel()
	conn, err := ipc.Dial(ctx, o.pipe)
	if err != nil {
		return false
	}
	defer conn.Close()
	serving, _ := ipc.PeerPID(conn)
	return serving == pid
}

// await blocks until done is closed, and returns false. It returns true instead if the tree must be ended first.
func (o *owner) await(done, asked <-chan struct{}) (ended bool) {
	select {
	case <-done:
		return false
	case <-asked:
	case <-o.revoked:
	}
	return true
}

func (o *owner) runAttached(start startMsg) {
	child := o.start(start, nil)
	if child == nil {
		return
	}
	asked := make(chan struct{})
	go func() {
		defer close(asked)
		o.link.receive(&controlMsg{}) // any message, or run's exit, means that the command must end
	}()
	ended := o.awaitAttached(start, child, asked)
	if start.Linger && !ended {
		o.linger(child.Wait())
		return
	}
	if start.Hold.For > 0 && !ended {
		o.await(nil, asked) // run times the hold
	}
	// Daemons cannot be identified on Windows, so no process is kept if the command was ended.
	if ended || !start.KeepDaemons || o.tree.Untether() != nil {
		o.tree.End(proc.Grace, o.isBroker)
	}
	o.link.send(report{Status: child.Wait(), Ended: ended})
}

// linger reports that a command in an open lease has exited, and then looks after the processes that it left, until they
// exit or the lease ends.
func (o *owner) linger(status int) {
	_, _, _ = os.Stdin.Close(), os.Stdout.Close(), os.Stderr.Close() // a caller may read the command's output to its end
	o.link.send(report{Status: status, Lingers: true})
	empty := make(chan struct{})
	go func() { o.tree.AwaitEmpty(o.isBroker); close(empty) }()
	o.await(empty, nil)
	o.tree.End(proc.Grace, o.isBroker)
}

// startDetached is like start, for a command whose output goes to a log.
func (o *owner) startDetached(start startMsg, output *os.File) *proc.Child {
	return o.start(start, []*os.File{os.Stdin, output, output})
}

// awaitRest blocks until the processes that a command left have exited. Daemons cannot be identified on Windows.
func (o *owner) awaitRest(*proc.Child, bool) { o.tree.AwaitEmpty(o.isBroker) }

// endDetached ends a detached command's tree, and finishes its log.
func (o *owner) endDetached(_ startMsg, _ *proc.Child, log *commandLog) {
	o.tree.End(proc.Grace, o.isBroker)
	log.finish()
}
