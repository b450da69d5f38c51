//go:build linux

package xvfb

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strconv"
)

const cookieKind = "MIT-MAGIC-COOKIE-1"

// Admit writes the cookie to a file in folder, and returns the variables that make a program use this server and
// no other.
func (s *Server) Admit(folder *Folder) (map[string]string, error) {
	file := filepath.Join(folder.Path, "Xauthority")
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

// NewAuthority returns an Xauthority file with a new cookie for any display.
func NewAuthority() []byte { return authority("", randomCookie()) }

func randomCookie() []byte {
	cookie := make([]byte, 16)
	_, _ = rand.Read(cookie)
	return cookie
}

// authority encodes an Xauthority file. An empty display matches any display.
func authority(display string, cookie []byte) (file []byte) {
	const familyLocal, familyWild = 256, 65535
	host, _ := os.Hostname()
	// Some libraries understand only familyLocal. A familyWild entry still works if the host name changes, as in
	// a container.
	for _, family := range []int{familyLocal, familyWild} {
		file = append(file, byte(family>>8), byte(family))
		for _, field := range []string{host, display, cookieKind, string(cookie)} {
			file = append(append(file, byte(len(field)>>8), byte(len(field))), field...)
		}
	}
	return file
}
