package proc

import (
	"os"
	"syscall"
)

// Witness distinguishes a signal sent only to this process from one sent to its whole process group, such as
// Ctrl-C. macOS does not reveal the difference, so Witness assumes that the signals which a terminal can send
// came from the terminal while this process is in the foreground.
type Witness struct{}

// NewWitness returns a witness.
func NewWitness() *Witness { return &Witness{} }

// Saw reports whether sig, which this process has just received, was sent to its whole process group.
func (*Witness) Saw(sig syscall.Signal) bool {
	switch sig {
	case syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTSTP, syscall.SIGWINCH:
		self := lookUp(os.Getpid())
		return self != nil && self.Eproc.Tpgid == self.Eproc.Pgid
	default:
		return false
	}
}

// Dismiss does nothing.
func (*Witness) Dismiss() {}

// Close ends the witness.
func (*Witness) Close() {}

// Stopping reports whether a process has been sent SIGSTOP, and no SIGCONT since.
func Stopping(pid int) bool {
	const stopped = 4 // SSTOP
	info := lookUp(pid)
	return info != nil && info.Proc.P_stat == stopped
}
