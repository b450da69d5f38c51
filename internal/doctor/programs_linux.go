package doctor

import (
	"github.com/offstage-dev/offstage/internal/config"
	"github.com/offstage-dev/offstage/internal/hint"
)

func (e *exam) checkPrograms(s config.Settings) {
	path, err := hint.FindGiven("Xvfb", "--xvfb-path", s.XvfbPath)
	e.need("X server", path, err)
	path, err = hint.Find("dbus-daemon")
	e.want("session bus", "programs that use D-Bus", path, err)
	path, err = hint.Find("openbox")
	e.want("window manager", "--wm", path, err)
	path, err = hint.Find("ffmpeg")
	e.want("recorder", "--record", path, err)
	path, err = hint.Find("x11vnc")
	e.want("VNC server", "taking over a desktop", path, err)
	path, err = hint.FindNoVNC()
	e.want("VNC viewer", "taking over a desktop", path, err)
}
