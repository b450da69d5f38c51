//go:build linux

package xclient

import (
	"slices"

	"github.com/jezek/xgb/xproto"
)

// HasWM reports whether a window manager is running.
func (c *Conn) HasWM() bool {
	root, err := xproto.GetWindowAttributes(c.X, c.Root).Reply()
	return err == nil && root.AllEventMasks&xproto.EventMaskSubstructureRedirect != 0
}

// TopLevels lists the programs' main windows and dialogs, the topmost first. It leaves out menus and tooltips.
func (c *Conn) TopLevels() (windows []xproto.Window) {
	if c.HasWM() {
		// Openbox stacks a new window before it has placed or shown it, and adds it to the other list last.
		managed := c.Numbers(c.Root, "_NET_CLIENT_LIST")
		for _, w := range c.Numbers(c.Root, "_NET_CLIENT_LIST_STACKING") {
			if slices.Contains(managed, w) {
				windows = append(windows, xproto.Window(w))
			}
		}
	} else if tree, err := xproto.QueryTree(c.X, c.Root).Reply(); err == nil {
		windows = slices.DeleteFunc(tree.Children, func(w xproto.Window) bool {
			a, err := xproto.GetWindowAttributes(c.X, w).Reply()
			return err != nil || a.OverrideRedirect || a.MapState != xproto.MapStateViewable || a.Class != xproto.WindowClassInputOutput
		})
	}
	slices.Reverse(windows)
	return windows
}

// Focused returns the one of TopLevels that receives keys, or 0.
func (c *Conn) Focused() xproto.Window { return c.topLevelOf(c.KeyWindow()) }

// Pointed returns the one of TopLevels that the pointer is in, or 0.
func (c *Conn) Pointed() xproto.Window { return c.topLevelOf(c.pointerWindow()) }

// KeyWindow returns the window that receives keys, or 0. Unlike Focused, it may be a popup or a part of a window.
func (c *Conn) KeyWindow() xproto.Window {
	focus, err := xproto.GetInputFocus(c.X).Reply()
	switch {
	case err != nil:
		return 0
	case focus.Focus == xproto.InputFocusPointerRoot || focus.Focus == c.Root:
		return c.pointerWindow()
	}
	return focus.Focus
}

// GiveFocus makes a window receive keys, on a desktop that has no window manager to do so.
func (c *Conn) GiveFocus(w xproto.Window) {
	// Leave the focus if it is in the window already, because a menu closes when the focus moves.
	if focus, err := xproto.GetInputFocus(c.X).Reply(); err == nil && c.topLevelOf(focus.Focus) != w {
		xproto.SetInputFocus(c.X, xproto.InputFocusPointerRoot, w, xproto.TimeCurrentTime)
	}
}

// pointerWindow returns the innermost window under the pointer, or 0 if there is only the background.
func (c *Conn) pointerWindow() (found xproto.Window) {
	for w := c.Root; ; w = found {
		pointer, err := xproto.QueryPointer(c.X, w).Reply()
		if err != nil || pointer.Child == 0 {
			return found
		}
		found = pointer.Child
	}
}

func (c *Conn) topLevelOf(w xproto.Window) xproto.Window {
	tops := c.TopLevels()
	for _, outer := range c.lineage(w) {
		if slices.Contains(tops, outer) {
			return outer
		}
	}
	return 0
}

// lineage returns a window and those that contain it, from the inside out and without the root.
func (c *Conn) lineage(w xproto.Window) (windows []xproto.Window) {
	for w != 0 && w != c.Root {
		tree, err := xproto.QueryTree(c.X, w).Reply()
		if err != nil {
			break
		}
		windows, w = append(windows, w), tree.Parent
	}
	return windows
}
