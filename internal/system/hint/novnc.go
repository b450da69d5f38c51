package hint

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
)

// FindNoVNC returns the folder in which a distribution's package has put noVNC.
func FindNoVNC() (string, error) {
	for _, data := range filepath.SplitList(cmp.Or(os.Getenv("XDG_DATA_DIRS"), "/usr/local/share:/usr/share")) {
		if dir := NoVNCUnder(data); dir != "" {
			return dir, nil
		}
	}
	return "", fmt.Errorf("noVNC is not installed; install it with: %s", Install("novnc"))
}

// NoVNCUnder returns noVNC's folder under one of XDG_DATA_DIRS, or "".
func NoVNCUnder(data string) string {
	for _, dir := range []string{filepath.Join(data, "novnc"), filepath.Join(data, "webapps", "novnc")} {
		if _, err := os.Stat(filepath.Join(dir, "core", "rfb.js")); err == nil {
			return dir
		}
	}
	return ""
}
