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
		for _, dir := range []string{filepath.Join(data, "novnc"), filepath.Join(data, "webapps", "novnc")} {
			if _, err := os.Stat(filepath.Join(dir, "core", "rfb.js")); err == nil {
				return dir, nil
			}
		}
	}
	return "", fmt.Errorf("noVNC is not installed; install it with: %s", Install("novnc"))
}
