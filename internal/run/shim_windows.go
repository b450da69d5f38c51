package run

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/offstage-dev/offstage/internal/ipc"
	"github.com/offstage-dev/offstage/internal/proc"
	"github.com/offstage-dev/offstage/internal/shim"
	"github.com/offstage-dev/offstage/internal/win32"
)

// Roles are the shims that run needs. Its one takes its link's two handles and
// the broker's pipe. It needs no guard, as its job ends if it is killed.
var Roles = shim.Roles{shim.RunRole: play}

// owner is a shim's state.
type owner struct {
	link    *link
	tree    *proc.Tree
	pipe    string
	revoked <-chan struct{}
}

func play(args []string) int {
	outlastConsoleEvents()
	tree, err := proc.NewTree()
	if err != nil || len(args) != 3 {
		return StatusFailed
	}
	o := &owner{link: newLink(pipes{in: inherit(args[0]), out: inherit(args[1])}), tree: tree, pipe: args[2]}
	if o.revoked, err = shim.Announce(); err != nil {
		return StatusFailed
	}
	o.link.send(true)

	var start order
	ordered := make(chan bool, 1)
	go func() { ordered <- o.link.receive(&start) }()
	select {
	case ok := <-ordered:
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

func (o *owner) run(start order) {
	// A console program has no hold on its desktop, which would go with a broker that crashed.
	if start.Desktop != "" {
		if desktop, err := win32.OpenDesktop(start.Desktop); err == nil {
			defer desktop.Close()
		}
	}
	if start.Log != "" {
		o.runDetached(start)
	} else {
		o.runAttached(start)
	}
}

// start starts the command, or reports why it cannot.
func (o *owner) start(start order, files []*os.File) *proc.Child {
	c := proc.Command{Path: string(start.Path), Verbatim: start.Verbatim, Env: proc.Environ(start.Env), Desktop: start.Desktop, Files: files}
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

// isBroker picks out our own broker. A nested run may have brought it back,
// which leaves it in this tree while others rely on it.
func (o *owner) isBroker(pid int) bool {
	p, err := proc.Open(pid)
	if err != nil {
		return false
	}
	defer p.Close()
	if name := p.Name(); name != "offstaged.exe" && name != "tbbroker.exe" {
		return false
	}
	ctx, cancel := context.WithTimeout(context.Background(), releasePatience)
	defer cancel()
	conn, err := ipc.Dial(ctx, o.pipe)
	if err != nil {
		return false
	}
	defer conn.Close()
	serving, _ := ipc.PeerPID(conn)
	return serving == pid
}

// await waits until done, or until the tree must be ended, and then ends what is left.
func (o *owner) await(done, asked <-chan struct{}) (ended bool) {
	defer o.tree.End(proc.Grace, o.isBroker)
	select {
	case <-done:
		return false
	case <-asked:
	case <-o.revoked:
	}
	return true
}

func (o *owner) runAttached(start order) {
	child := o.start(start, nil)
	if child == nil {
		return
	}
	asked := make(chan struct{})
	go func() {
		defer close(asked)
		o.link.receive(&nudge{}) // which can only be to end, as can run's going
	}()
	ended := o.await(child.Done(), asked)
	o.link.send(report{Status: child.Wait(), Ended: ended})
}

func (o *owner) runDetached(start order) {
	log, err := os.OpenFile(start.Log, os.O_CREATE|os.O_WRONLY, 0o600) // many programs cannot write to a handle that may only append
	if err != nil {
		o.link.send(report{Status: StatusFailed, Failure: fmt.Sprintf("cannot make the command's log: %v", err)})
		return
	}
	if o.start(start, []*os.File{os.Stdin, log, log}) == nil {
		return
	}
	o.link.send(report{})
	empty, overdue := make(chan struct{}), make(chan struct{})
	go func() { o.tree.AwaitEmpty(o.isBroker); close(empty) }()
	if start.Timeout > 0 {
		time.AfterFunc(start.Timeout, func() {
			fmt.Fprintf(log, "offstage: the command was ended after %s (--timeout)%s\r\n", start.Timeout, start.Capture.saveScreen(context.Background()))
			close(overdue)
		})
	}
	o.await(empty, overdue)
}
