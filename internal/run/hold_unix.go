//go:build unix

package run

import (
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/offstage-dev/offstage/internal/system/proc"
)

// statusCtrlC is the status of a command that Ctrl-C has ended. Run gets no signal if the command reads the key itself.
const statusCtrlC = 128 + uint32(syscall.SIGINT)

// holdSignals is what the signals that run has received mean for a hold. It may be used only while holding the witness.
type holdSignals struct {
	interrupted bool          // a signal has asked run or its command to end
	ending      chan struct{} // nil until the hold begins, and closed when it is interrupted
}

// intercept notes a signal, and reports whether it was meant for the hold rather than for the command.
func (h *holdSignals) intercept(sig syscall.Signal) bool {
	switch {
	case slices.Contains(fatal, sig):
		if h.ending != nil && !h.interrupted {
			close(h.ending)
		}
		h.interrupted = true
		return h.ending != nil
	case sig == syscall.SIGTSTP && h.ending != nil: // the shim no longer stops run along with the command
		_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
		return true
	}
	return false
}

// beginHold returns a channel that is closed when a signal interrupts the hold. It returns nil if one has already interrupted
// the command.
func (p *parent) beginHold(duration time.Duration) <-chan struct{} {
	witness := <-p.witness
	defer func() { p.witness <- witness }()
	for _, sig := range fatal { // the command may have died of a signal to the group that this process has yet to handle
		if witness.Saw(sig) {
			p.hold.interrupted, p.ctrlC = true, p.ctrlC || sig == syscall.SIGINT
		}
	}
	if p.hold.interrupted {
		return nil
	}
	proc.ContinueAfter(duration + time.Second) // the hold must end even after Ctrl-Z
	p.hold.ending = make(chan struct{})
	return p.hold.ending
}
