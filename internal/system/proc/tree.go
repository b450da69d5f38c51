package proc

import (
	"os"
	"time"
)

// Grace is how long a tree has to exit after it is asked to, before it is killed.
const Grace = time.Second

// Command is a program to start in a Tree.
type Command struct {
	Path string
	Args []string // the arguments, starting with the program's name
	// Verbatim is used only on Windows. It is the text of Args[1:] as it was typed, and is passed on unchanged.
	Verbatim string
	Env      []string
	Dir      string
	// Files are the child's standard input, output and error, followed by any extra files. If Files is nil, the
	// child gets the caller's standard three.
	Files []*os.File
	// Desktop is the desktop on which the child starts on Windows. On other systems, Env selects the desktop.
	Desktop string
	// OwnGroup starts the child in a new process group.
	OwnGroup bool
	// Tethered asks for the child to be ended if the caller is killed.
	Tethered bool
	// Disposable is used only on Linux. It has a tethered child killed, rather than asked to exit.
	Disposable bool
	// User is used only on Linux, and only by root. If it is not 0, the child has that user and group id. With
	// Namespace it has them only in a new user namespace, outside of which it is still the caller's user.
	User      int
	Namespace bool
	// Paused, if not nil, is called each time the child is stopped or continued. It must not call the Tree's methods.
	Paused func(stopped bool)
}

// Child is a process that a Tree started.
type Child struct {
	PID      int
	done     chan struct{}
	status   int
	signaled bool
	paused   func(bool) //nolint:unused // Windows has no job control
}

// Done is closed when the child has ended.
func (c *Child) Done() <-chan struct{} { return c.done }

// Wait waits for the child to end, and returns its exit status as a shell would: 128+n if signal n ended it.
func (c *Child) Wait() int {
	<-c.done
	return c.status
}

// Signaled waits for the child, and reports whether a signal ended it.
func (c *Child) Signaled() bool {
	<-c.done
	return c.signaled
}

// Exempt reports whether a Tree should leave a process alone. The Tree neither ends nor waits for such a process
// or its descendants. A nil Exempt matches no process.
type Exempt func(pid int) bool
