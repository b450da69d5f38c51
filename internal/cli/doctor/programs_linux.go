package doctor

import (
	"github.com/offstage-dev/offstage/internal/config"
	"github.com/offstage-dev/offstage/internal/system/hint"
)

// checkOwnPrograms checks the programs that "offstage run" starts itself, using its caller's PATH.
func (e *checker) checkOwnPrograms() {
	path, err := hint.Find("ffmpeg")
	e.want("recorder", "--record and the videos of --artifacts", path, err)
}

// checkPrograms checks the programs that the broker starts.
func (e *checker) checkPrograms(s config.Settings) {
	path, err := hint.FindGiven("Xvfb", "--xvfb-path", s.XvfbPath)
	e.need("X server", path, err)
	path, err = hint.Find("dbus-daemon")
	e.want("session bus", "programs that use D-Bus", path, err)
	path, err = hint.Find("openbox")
	e.want("window manager", "--wm", path, err)
	path, err = hint.Find("sway")
	e.want("compositor", "--wayland", path, err)
	path, err = hint.Find("Xwayland")
	e.want("Xwayland", "X programs under --wayland", path, err)
	path, err = hint.Find("x11vnc")
	e.want("VNC server", "taking over an X desktop", path, err)
	path, err = hint.FindNoVNC()
	e.want("VNC viewer", "taking over a desktop", path, err)
}
