// Package desktop creates private desktops, and reports when they are empty.
//
// A Pool identifies desktops by name and makes no decisions. The lease state machine decides which lease gets
// which desktop, and when.
//
// Pool is the same on every OS. It passes each call to a kind, such as X11, Wayland or Win32, which it chooses at run time.
// Each OS lists its kinds in openKinds.
package desktop

import (
	"errors"

	"github.com/offstage-dev/offstage/internal/shim"
)

var (
	// ErrDirty means that windows remain on a desktop.
	ErrDirty = errors.New("windows remain on the desktop")
	// ErrUnsupported means that this OS has no desktops to lend, or none of the kind asked for.
	ErrUnsupported = errors.ErrUnsupported
)

// Addresses are the variables that lead a program to a desktop of any kind, and to its bus.
var Addresses = []string{"DISPLAY", "XAUTHORITY", "WAYLAND_DISPLAY", "SWAYSOCK", "DBUS_SESSION_BUS_ADDRESS"}

// Spec describes the desktop that is requested.
type Spec struct {
	Screen string // WxHxDepth
	WM     bool
	DPI    int     // 0 for the X server's default
	Kind   string  // protocol.Wayland, or "" for the system's usual kind
	Scale  float64 // of a Wayland desktop
}

// Options are a Pool's settings.
type Options struct {
	// Registry is where the next broker's pool finds this pool's desktops.
	Registry shim.Registry
	// Names lists the desktop names that the pool may be asked for. On Windows, Open looks for existing desktops
	// under these names.
	Names []string
	// Slots is true if Names lists the desktops of the slots, in slot order.
	Slots bool
	// XvfbPath is the X server, or "" for Xvfb on PATH.
	XvfbPath string
	// Lost is called when a desktop dies.
	Lost func(name string, cause error)
	// Logf logs a message, for example when the pool ends a desktop that is frozen or broken.
	Logf func(format string, args ...any)
}

// Found is a desktop that outlived an earlier broker.
type Found struct {
	Name string
	Spec Spec
}
