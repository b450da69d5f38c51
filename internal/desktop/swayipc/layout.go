//go:build linux

package swayipc

import (
	"cmp"
	"image"
	"math"
	"slices"
)

// scratchpad is the name of the output on which sway keeps hidden windows.
const scratchpad = "__i3"

// Layout describes the screen and its windows. Places and sizes are in the screen's pixels, as in a screenshot.
type Layout struct {
	Screen image.Point
	// Scale is the number of pixels in each unit of sway's own coordinates, and Units is the size of all of sway's
	// outputs in those units.
	Scale float64
	Units image.Point
	// Windows has the topmost first.
	Windows []Window
}

// Window is a program's main window or dialog.
type Window struct {
	ID           uint32
	Title, Class string
	// PID is only the program's own claim if the window is an X window.
	PID int
	// X is the window's id on Xwayland, or 0 for a Wayland window.
	X uint32
	// Content leaves out the title bar and the border.
	Content         image.Rectangle
	Focused, Hidden bool
}

type rect struct{ X, Y, Width, Height int }

type node struct {
	ID               uint32
	Name, Shell      string
	AppID            string `json:"app_id"`
	PID              int
	Window           uint32
	Properties       struct{ Class string } `json:"window_properties"`
	Rect             rect
	Content          rect `json:"window_rect"`
	Focused, Visible bool
	Scale            float64
	Mode             rect `json:"current_mode"`
	Nodes            []node
	Floating         []node `json:"floating_nodes"`
}

// Layout returns the screen and its windows as they are now.
func (c *Conn) Layout() (Layout, error) {
	var root node
	err := c.call(getTree, "", &root)
	l := Layout{Scale: 1, Units: image.Pt(root.Rect.Width, root.Rect.Height)}
	if i := slices.IndexFunc(root.Nodes, func(output node) bool { return output.Name != scratchpad }); i >= 0 {
		output := root.Nodes[i]
		l.Screen, l.Scale = image.Pt(output.Mode.Width, output.Mode.Height), cmp.Or(output.Scale, 1)
	}
	l.add(root)
	slices.Reverse(l.Windows)
	return l, err
}

// add adds the windows under n, the lowest first.
func (l *Layout) add(n node) {
	if n.Shell != "" {
		pixels := func(units int) int { return int(math.Round(float64(units) * l.Scale)) }
		// Measure from the bottom, where the border is as wide as at the side. Whether the rectangle includes the
		// title bar depends on whether sway has drawn the window yet.
		x, y := n.Rect.X+n.Content.X, n.Rect.Y+n.Rect.Height-n.Content.X-n.Content.Height
		l.Windows = append(l.Windows, Window{
			ID: n.ID, Title: n.Name, Class: cmp.Or(n.AppID, n.Properties.Class), PID: n.PID, X: n.Window, Focused: n.Focused, Hidden: !n.Visible,
			Content: image.Rect(pixels(x), pixels(y), pixels(x+n.Content.Width), pixels(y+n.Content.Height)),
		})
	}
	for _, child := range slices.Concat(n.Nodes, n.Floating) {
		l.add(child)
	}
}

// Focused returns the window that receives keys. Its ID is 0 if there is none.
func (l Layout) Focused() Window { return l.first(func(w Window) bool { return w.Focused }) }

// At returns the topmost window at a point, or else the one that has the focus, whose menu may be there.
func (l Layout) At(p image.Point) Window {
	return cmp.Or(l.first(func(w Window) bool { return !w.Hidden && p.In(w.Content) }), l.Focused())
}

func (l Layout) first(matches func(Window) bool) Window {
	if i := slices.IndexFunc(l.Windows, matches); i >= 0 {
		return l.Windows[i]
	}
	return Window{}
}
