//go:build linux

package swayipc

import (
	"cmp"
	"context"
	"slices"

	"github.com/jezek/xgb/xproto"

	"github.com/offstage-dev/offstage/internal/desktop/xclient"
)

// ConfirmX checks the X windows in a list with Xwayland, which env names. Sway hears late that such a window has gone,
// and knows only the pid that its program claims. If Xwayland cannot be asked, the list stays as it is.
func ConfirmX(ctx context.Context, env map[string]string, windows []Window) (confirmed []Window) {
	if !slices.ContainsFunc(windows, func(w Window) bool { return w.X != 0 }) {
		return windows // connecting would start Xwayland
	}
	x, err := xclient.Dial(ctx, env)
	if err != nil {
		return windows
	}
	defer x.Close()
	for _, w := range windows {
		if w.X != 0 {
			w.PID = cmp.Or(x.PID(xproto.Window(w.X)), w.PID)
			if _, err := xproto.GetGeometry(x.X, xproto.Drawable(w.X)).Reply(); err != nil {
				continue
			}
		}
		confirmed = append(confirmed, w)
	}
	return confirmed
}
