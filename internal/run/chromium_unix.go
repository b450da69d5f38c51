//go:build unix

package run

import (
	"syscall"
	"time"

	"github.com/offstage-dev/offstage/internal/system/proc"
)

const (
	// chromiumQuit makes Chromium save its cookies before it exits, which SIGTERM does not.
	chromiumQuit        = syscall.SIGHUP
	chromiumQuitTimeout = 15 * time.Second
)

// signalForChromium returns the signal to forward to Chromium when run receives sig.
func signalForChromium(sig syscall.Signal) syscall.Signal {
	if sig == syscall.SIGTERM {
		return chromiumQuit
	}
	return sig
}

// closeChromium asks Chromium to quit, even if it is stopped, and gives it time to save its profile.
func closeChromium(tree *proc.Tree, chromium *proc.Child) {
	tree.Signal(chromium, chromiumQuit)
	tree.Signal(chromium, syscall.SIGCONT)
	select {
	case <-chromium.Done():
	case <-time.After(chromiumQuitTimeout):
	}
}
