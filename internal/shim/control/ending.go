package control

import (
	"fmt"
	"os"
	"os/signal"
	"syscall"
)

// Ending records the first reason for a shim to exit.
type Ending struct {
	causes  chan error
	signals chan os.Signal
}

// NewEnding returns an Ending. It catches SIGTERM, SIGINT and SIGHUP, and treats them as reasons to exit.
func NewEnding() Ending {
	e := Ending{causes: make(chan error, 1), signals: make(chan os.Signal, 1)}
	signal.Notify(e.signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	return e
}

// Begin records cause as the reason to exit, unless one is already pending. It does not block.
func (e Ending) Begin(cause error) {
	select {
	case e.causes <- cause:
	default:
	}
}

// Await waits for a reason to exit and returns it. It returns nil if abandoned is closed first.
func (e Ending) Await(abandoned <-chan struct{}) error {
	select {
	case cause := <-e.causes:
		return cause
	case sig := <-e.signals:
		return fmt.Errorf("its shim was sent a signal: %v", sig)
	case <-abandoned:
		return nil
	}
}
