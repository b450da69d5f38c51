//go:build unix

package proc

import (
	"os"
	ossignal "os/signal"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	unlimited = unix.RLIM_INFINITY
	// usualFiles is the default soft limit on open files. The broker, like any Go program, raises its own soft
	// limit to the hard limit.
	usualFiles = 4096
	openFiles  = "open files"
)

// resource is a resource that ulimit can limit, with its default limit.
type resource struct {
	number int
	usual  Limit
}

// resources lists the known resources under their names in /proc/PID/limits. A default that depends on the size
// of the machine is given as unlimited.
var resources = withOwnResources(map[string]resource{
	"cpu time":       {unix.RLIMIT_CPU, Limit{unlimited, unlimited}},
	"file size":      {unix.RLIMIT_FSIZE, Limit{unlimited, unlimited}},
	"data size":      {unix.RLIMIT_DATA, Limit{unlimited, unlimited}},
	"stack size":     {unix.RLIMIT_STACK, Limit{8 << 20, unlimited}},
	"core file size": {unix.RLIMIT_CORE, Limit{0, 0}},
	"processes":      {unix.RLIMIT_NPROC, Limit{unlimited, unlimited}},
	openFiles:        {unix.RLIMIT_NOFILE, Limit{usualFiles, 512 << 10}},
	"locked memory":  {unix.RLIMIT_MEMLOCK, Limit{8 << 20, 8 << 20}},
	"address space":  {unix.RLIMIT_AS, Limit{unlimited, unlimited}},
})

func usualAttributes() Attributes {
	a := Attributes{Umask: 0o022, CPUs: usualCPUs(), Limits: map[string]Limit{}}
	for name, r := range resources {
		a.Limits[name] = r.usual
	}
	return a
}

func ownAttributes() Attributes {
	a := Attributes{Limits: map[string]Limit{}}
	// The umask can only be read by setting it.
	a.Umask = syscall.Umask(0o077)
	syscall.Umask(a.Umask)
	for name, r := range resources {
		var limit unix.Rlimit
		if unix.Getrlimit(r.number, &limit) != nil {
			continue
		}
		if name == openFiles { // the Go runtime has raised the soft limit, and does not expose the original
			limit.Cur = min(limit.Cur, usualFiles)
		}
		a.Limits[name] = Limit{Soft: limit.Cur, Hard: limit.Max}
	}
	a.readScheduling()
	return a
}

// apply sets the attributes. It ignores errors, because the broker still works and offstage doctor reports the
// restrictions that remain.
func (a *Attributes) apply() {
	syscall.Umask(a.Umask)
	for name, wanted := range a.Limits {
		var now unix.Rlimit
		r, known := resources[name]
		if !known || unix.Getrlimit(r.number, &now) != nil {
			continue
		}
		// A hard limit is never lowered, because that could not be undone.
		if unix.Setrlimit(r.number, &unix.Rlimit{Cur: wanted.Soft, Max: max(wanted.Hard, now.Max)}) != nil {
			_ = unix.Setrlimit(r.number, &unix.Rlimit{Cur: min(wanted.Soft, now.Max), Max: now.Max})
		}
	}
	a.applyScheduling()
	_ = unix.Setpriority(unix.PRIO_PROCESS, 0, a.Nice)
}

// resetSignals makes this thread's children start with the default handling of every signal, until undo is called.
func resetSignals() (undo func()) {
	// Exec resets a handled signal to its default, but leaves an ignored signal ignored. The Go runtime already
	// installs handlers for all signals except these.
	handled := make(chan os.Signal, 1)
	ossignal.Notify(handled, syscall.SIGHUP, syscall.SIGINT, syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU, syscall.SIGCONT)
	unblockSignals()
	return func() { ossignal.Stop(handled) }
}
