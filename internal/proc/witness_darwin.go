package proc

import (
	"os"
	"syscall"
)

// Witness tells a signal sent to this process alone from one sent to its whole
// group, as Ctrl-C is. macOS does not reveal which, so it infers: the signals that
// a terminal sends are taken to be the terminal's while we are in its foreground.
type Witness struct{}

// NewWitness returns a witness.
func NewWitness() *Witness { return &Witness{} }

// Saw says whether sig, which this process has just had, went to its group too.
func (*Witness) Saw(sig syscall.Signal) bool {
	switch sig {
	case syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTSTP, syscall.SIGWINCH:
		self := lookUp(os.Getpid())
		return self != nil && self.Eproc.Tpgid == self.Eproc.Pgid
	default:
		return false
	}
}

// Close ends the witness.
func (*Witness) Close() {}

// Stopping says whether a process has been sent a STOP, and no CONT since.
func Stopping(pid int) bool {
	const stopped = 4 // SSTOP
	info := lookUp(pid)
	return info != nil && info.Proc.P_stat == stopped
}
