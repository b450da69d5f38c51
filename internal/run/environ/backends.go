package environ

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/offstage-dev/offstage/internal/desktop/session"
)

// chooseBackends keeps the caller's choices, such as QT_QPA_PLATFORM=offscreen, except those that would put
// a window on the user's screen. A variable that the caller has not set gets the lease's value only if
// the toolkit's default could be the user's Wayland compositor.
func (c *Changes) chooseBackends() {
	compositor := hasCompositor()
	for _, b := range session.Backends {
		if given := os.Getenv(b.Name); given != "" {
			c.Set[b.Name] = withoutVisible(b, given)
		} else if !compositor {
			delete(c.Set, b.Name)
		}
	}
	if !compositor {
		delete(c.Set, "WAYLAND_DISPLAY")
	}
	c.Unset = append(c.Unset, "WAYLAND_SOCKET")
}

func withoutVisible(b session.Backend, given string) string {
	choices := slices.DeleteFunc(strings.Split(given, b.Separator), func(choice string) bool {
		choice = strings.ToLower(strings.TrimSpace(choice))
		return slices.ContainsFunc(b.Visible, func(prefix string) bool { return strings.HasPrefix(choice, prefix) })
	})
	return cmp.Or(strings.Join(choices, b.Separator), b.X11)
}

// chooseWaylandBackends is like chooseBackends, for a Wayland desktop. It keeps the caller's choices that use no
// display, and those that start with Wayland. A choice of X11 gives way, because the lease's kind is the more
// specific wish.
func (c *Changes) chooseWaylandBackends() {
	for _, b := range session.Backends {
		given := os.Getenv(b.Name)
		if keptOnWayland(given) {
			c.Set[b.Name] = given
		} else {
			c.Set[b.Name] = b.Wayland
		}
	}
	c.Unset = append(c.Unset, "WAYLAND_SOCKET")
	for _, name := range []string{"DISPLAY", "EGL_PLATFORM"} { // a desktop without Xwayland has no DISPLAY
		if c.Set[name] == "" {
			delete(c.Set, name)
			c.Unset = append(c.Unset, name)
		}
	}
}

// keptOnWayland reports whether the first backend in a variable follows WAYLAND_DISPLAY, or draws on no display.
func keptOnWayland(given string) bool {
	if end := strings.IndexAny(given, ":;,"); end >= 0 {
		given = given[:end]
	}
	return strings.HasPrefix(given, "wayland") || slices.Contains([]string{"offscreen", "minimal", "vnc", "dummy", "broadway", "surfaceless"}, given)
}

// hasCompositor reports whether a program with this process's environment might find a Wayland compositor.
func hasCompositor() bool {
	if os.Getenv("WAYLAND_DISPLAY") != "" || os.Getenv("WAYLAND_SOCKET") != "" || os.Getenv("XDG_SESSION_TYPE") == "wayland" {
		return true
	}
	dir := os.Getenv(session.RuntimeDir)
	_, err := os.Lstat(filepath.Join(dir, "wayland-0")) // toolkits try it when WAYLAND_DISPLAY is unset
	return dir != "" && err == nil
}
