package run

import (
	"os"
	"os/signal"
	"syscall"
)

// catchInterruptions sends the console's events to a channel, until stop is called.
func catchInterruptions(signals chan<- os.Signal) (stop func()) {
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	return func() { signal.Stop(signals) }
}

// interruptedBy does nothing, because the console has sent the event to the caller's shell too.
func (*parent) interruptedBy(os.Signal) {}
