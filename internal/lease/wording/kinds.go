package wording

import "github.com/offstage-dev/offstage/protocol"

// These refuse options that do not go with a kind of desktop.
var (
	KindNeedsDesktop = bad("desktop_kind needs a desktop")
	NoScale          = bad(`only a Wayland desktop has a scale; give --wayland, or desktop_kind "wayland"`)
)

// NoDPI refuses a resolution for a kind of desktop that has a scale.
func NoDPI(kind string) *protocol.Error {
	return bad("a %s desktop has a scale in place of a resolution; give --scale, and not --dpi", kind)
}

// BadKind refuses a kind of desktop.
func BadKind(kind string) *protocol.Error {
	return bad("desktop_kind %.40q is not a kind of desktop; use x11 or wayland", kind)
}

// BadScale refuses a desktop's scale.
func BadScale(scale, least, most float64) *protocol.Error {
	return bad("the scale is %g; it must be from %g to %g", scale, least, most)
}

// BadDepth refuses a screen's depth for a kind of desktop that has only one.
func BadDepth(screen, kind, depth string) *protocol.Error {
	return bad("screen %.40q has a depth that a %s desktop cannot have; give %s, or none", screen, kind, depth)
}
