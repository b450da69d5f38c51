package control

import (
	"fmt"
	"os"
	"os/signal"
	"syscall"
)

// Ending keeps the first reason for a shim to exit.
type Ending struct {
	causes  chan error
	signals chan os.Signal
}

// NewEnding makes the signals that would kill the shim into such reasons.
func NewEnding() Ending {
	e := Ending{causes: make(chan error, 1), signals: make(chan os.Signal, 1)}
	signal.Notify(e.signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	return e
}

// Begin gives a reason. It does not block.
func (e Ending) Begin(cause error) {
	select {
	case e.causes <- cause:
	default:
	}
}

// Await returns the reason, or nil if the shim is abandoned first.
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
