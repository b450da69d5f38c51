package proc

import (
	"os"
	"time"
)

// Grace is how long a tree has between being asked to end and being killed.
const Grace = time.Second

// Command is a program to start in a Tree.
type Command struct {
	Path string
	Args []string // its own name first
	// Verbatim, on Windows, is the rest of Args as they were typed, to be passed on in that form.
	Verbatim string
	Env      []string
	Dir      string
	// Files are its standard three, and any more. Nil is the caller's three.
	Files []*os.File
	// Desktop is where it starts on Windows. Elsewhere Env says that.
	Desktop string
	// OwnGroup starts it in a new process group.
	OwnGroup bool
	// Tethered ends it should the caller be killed.
	Tethered bool
	// Paused, if given, is told each time that it is stopped or continued. It must not call the Tree.
	Paused func(stopped bool)
}

// Child is a process that a Tree started.
type Child struct {
	PID    int
	done   chan struct{}
	status int
	paused func(bool) //nolint:unused // Windows has no job control
}

// Done is closed when the child has ended.
func (c *Child) Done() <-chan struct{} { return c.done }

// Wait returns the child's exit status as a shell gives it: 128+n for a signal.
func (c *Child) Wait() int {
	<-c.done
	return c.status
}

// Spare picks out processes that are not a Tree's to end or wait for, and with
// them all that they started. A nil Spare picks none.
type Spare func(pid int) bool
