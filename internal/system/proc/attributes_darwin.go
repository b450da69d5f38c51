package proc

import "golang.org/x/sys/unix"

func withOwnResources(common map[string]resource) map[string]resource { return common }

// usualCPUs returns nil, because macOS has no processor affinity.
func usualCPUs() []int { return nil }

func (a *Attributes) readScheduling() { a.Nice, _ = unix.Getpriority(unix.PRIO_PROCESS, 0) }

func (*Attributes) applyScheduling() {}

// unblockSignals does nothing, because Go cannot set a signal mask on macOS without cgo.
func unblockSignals() {}

func environOf(pid int) []string {
	_, env := startedWith(pid)
	return env
}
