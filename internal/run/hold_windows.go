package run

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/windows"
)

// statusCtrlC is the status of a command that Ctrl-C has ended.
const statusCtrlC = uint32(windows.STATUS_CONTROL_C_EXIT)

// noticeConsoleEvents is like surviveConsoleEvents, and returns a channel that is closed at the first event.
func noticeConsoleEvents() <-chan struct{} {
	noticed, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	_ = stop // the events must stay caught until this process exits
	return noticed.Done()
}

// beginHold returns a channel that is closed when a console event interrupts the hold. It returns nil if one has already
// interrupted the command.
func (p *parent) beginHold(time.Duration) <-chan struct{} {
	select {
	case <-p.interrupted:
		return nil
	default:
		return p.interrupted
	}
}
