//go:build linux

package xvfb

import (
	"os"
	"strconv"
)

// Admit writes the cookie to a file, and returns the variables that put a program on this server and no other.
func (s *Server) Admit(file string) (map[string]string, error) {
	return map[string]string{
		"DISPLAY":    s.Display(),
		"XAUTHORITY": file,
		// Toolkits try wayland-0 when this is merely unset.
		"WAYLAND_DISPLAY":              "",
		"XDG_SESSION_TYPE":             "x11",
		"GDK_BACKEND":                  "x11",
		"QT_QPA_PLATFORM":              "xcb",
		"SDL_VIDEODRIVER":              "x11",
		"MOZ_ENABLE_WAYLAND":           "0",
		"ELECTRON_OZONE_PLATFORM_HINT": "x11",
	}, os.WriteFile(file, authority(strconv.Itoa(s.display.number), s.cookie), 0o600)
}

// authority spells an Xauthority file. An empty display matches any.
func authority(display string, cookie []byte) (file []byte) {
	const familyLocal, familyWild = 256, 65535
	host, _ := os.Hostname()
	// Some libraries know only the first; the second survives a change of host name, as in a container.
	for _, family := range []int{familyLocal, familyWild} {
		file = append(file, byte(family>>8), byte(family))
		for _, field := range []string{host, display, "MIT-MAGIC-COOKIE-1", string(cookie)} {
			file = append(append(file, byte(len(field)>>8), byte(len(field))), field...)
		}
	}
	return file
}
