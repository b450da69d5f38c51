package lease

import (
	"fmt"
	"strings"

	"github.com/offstage-dev/offstage/internal/lease/wording"
	"github.com/offstage-dev/offstage/protocol"
)

// The range of a desktop's scale.
const minScale, maxScale = 0.5, 4

// kind says which options a kind of desktop takes. The rules know nothing else about the kinds.
type kind struct {
	id      string // for Spec.Kind
	scaled  bool   // it has a scale in place of a resolution
	managed bool   // it always has a window manager
	depth   string // the only depth that it can have, or "" if it can have any
}

// kinds has an entry for each value of a request's DesktopKind.
var kinds = map[string]kind{
	"":               {},
	protocol.X11:     {},
	protocol.Wayland: {id: protocol.Wayland, scaled: true, managed: true, depth: "24"},
}

// checkKind checks the kind of desktop that a request asks for against its other options, and adds it to n.spec.
func (r Request) checkKind(n *needs) *protocol.Error {
	k, known := kinds[r.DesktopKind]
	switch {
	case !known:
		return wording.BadKind(r.DesktopKind)
	case r.DesktopKind != "" && !n.desktop:
		return wording.KindNeedsDesktop
	case r.Scale != 0 && !k.scaled:
		return wording.NoScale
	case r.DPI != 0 && k.scaled:
		return wording.NoDPI(k.id)
	case r.Scale != 0 && (r.Scale < minScale || r.Scale > maxScale):
		return wording.BadScale(r.Scale, minScale, maxScale)
	case n.spec.Screen != "" && k.depth != "" && !strings.HasSuffix(n.spec.Screen, "x"+k.depth):
		return wording.BadDepth(r.Screen, k.id, k.depth)
	}
	// Requests that mean the same get the same Spec, and so share spares.
	if n.spec.Kind, n.spec.WM = k.id, r.WM && !k.managed; r.Scale != 1 {
		n.spec.Scale = r.Scale
	}
	return nil
}

// kindKey is the part of a fingerprint that names the kind. It is empty for the usual kind.
func (s Spec) kindKey() string {
	if s.Kind == "" {
		return ""
	}
	return fmt.Sprintf(" %s %g", s.Kind, s.Scale)
}
