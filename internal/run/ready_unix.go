//go:build unix

package run

import (
	"os"
	"os/signal"
	"syscall"
)

// catchInterruptions sends the signals that ask this process to end to a channel, until stop is called.
func catchInterruptions(signals chan<- os.Signal) (stop func()) {
	catch(signals, syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM)
	return func() { signal.Stop(signals) }
}

// interruptedBy records the signal that made run end a detached command, so that close can pass a Ctrl-C on to the shell.
func (p *parent) interruptedBy(sig os.Signal) {
	p.ctrlC = sig == syscall.SIGINT
	p.leave(128 + int(sig.(syscall.Signal)))
}
