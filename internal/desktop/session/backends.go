package session

// Backend describes a variable that tells a toolkit where to draw.
type Backend struct {
	Name string
	// Separator divides a list of choices that the toolkit tries in turn.
	Separator string
	// Visible are the prefixes of the choices that ignore DISPLAY, and so draw on the user's screen unless the lease has
	// a compositor of its own.
	Visible []string
	// X11 is the choice that follows DISPLAY. Wayland follows WAYLAND_DISPLAY, and lets a toolkit that was built without
	// Wayland fall back on Xwayland.
	X11, Wayland string
}

var (
	wayland     = []string{"wayland"}
	sdlBackends = []string{"wayland", "kmsdrm", "directfb", "fbcon"}
)

// Backends lists the variables of the common toolkits.
var Backends = []Backend{
	{"QT_QPA_PLATFORM", ";", []string{"wayland", "eglfs", "minimalegl", "linuxfb", "directfb", "vkkhrdisplay"}, "xcb", "wayland;xcb"},
	{"GDK_BACKEND", ",", []string{"wayland", "*"}, "x11", "wayland,x11"},
	{"CLUTTER_BACKEND", ",", []string{"wayland", "eglnative", "*"}, "x11", "gdk,wayland,x11"},
	{"SDL_VIDEODRIVER", ",", sdlBackends, "x11", "wayland,x11"},
	{"SDL_VIDEO_DRIVER", ",", sdlBackends, "x11", "wayland,x11"},
	{"XDG_SESSION_TYPE", ",", wayland, "x11", "wayland"},
	{"EGL_PLATFORM", ",", wayland, "x11", ""}, // EGL works it out, whereas a fixed value would break X programs
	{"WINIT_UNIX_BACKEND", ",", wayland, "x11", "wayland"},
	{"ELECTRON_OZONE_PLATFORM_HINT", ",", []string{"wayland", "auto"}, "x11", "wayland"},
	{"MOZ_ENABLE_WAYLAND", ",", []string{""}, "0", "1"}, // any value but 0 turns Wayland on
}
