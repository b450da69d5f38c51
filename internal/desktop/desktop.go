// Package desktop makes private desktops, and says when one is empty.
//
// A Pool knows desktops by name and decides nothing: who gets which, and when,
// is the lease machine's business. Each OS supplies the same Pool methods.
package desktop

import "errors"

var (
	// ErrDirty means that windows remain on a desktop.
	ErrDirty = errors.New("windows remain on the desktop")
	// ErrUnsupported means that this OS has no desktops to lend, or none of the kind asked for.
	ErrUnsupported = errors.ErrUnsupported
)

// Spec is what a desktop is asked to be.
type Spec struct {
	Screen string // WxHxDepth
	WM     bool
}

// Options are a Pool's settings.
type Options struct {
	// Dir is the pool's own folder, where the next broker's pool finds its desktops.
	Dir string
	// Names are those that the pool may be asked for, where desktops are found by name.
	Names []string
	// Slots says that those are the slots' desktops, in order.
	Slots bool
	// XvfbPath is the X server, or "" for Xvfb on PATH.
	XvfbPath string
	// Lost is told when a desktop dies.
	Lost func(name string, cause error)
}

// Found is a desktop that outlived an earlier broker.
type Found struct {
	Name string
	Spec Spec
}
