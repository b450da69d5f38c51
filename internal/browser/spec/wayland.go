package spec

import "github.com/offstage-dev/offstage/protocol"

// FollowDesktop gives a headed browser's own desktop the kind and scale of its lease's desktop.
func (c Catalog) FollowDesktop(r *Request, kind string, scale float64) *protocol.Error {
	switch {
	case r.Headless, kind != protocol.Wayland:
	case c.Placement != Local:
		return protocol.Errorf(protocol.Unsupported, "the %s allocator cannot put a browser on Wayland; ask for a headless one, or use the local allocator", c.Allocator)
	default:
		r.Wayland, r.Scale = true, scale
	}
	return nil
}
