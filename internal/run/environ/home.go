package environ

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/offstage-dev/offstage/internal/system/home"
)

// homeFolders maps each variable that names one of the user's folders to its replacement under the lease's folder.
func homeFolders() map[string]string {
	folders := map[string]string{
		"HOME": "home", "XDG_CONFIG_HOME": "config", "XDG_DATA_HOME": "data", "XDG_STATE_HOME": "state", "XDG_CACHE_HOME": "cache",
	}
	if runtime.GOOS == "windows" {
		folders["USERPROFILE"], folders["APPDATA"], folders["LOCALAPPDATA"] = "home", "config", "data"
	}
	return folders
}

// UsePrivateHome gives the command a home and XDG folders under the lease's folder, and makes those that are missing.
func (c *Changes) UsePrivateHome() error {
	for name, folder := range homeFolders() {
		dir := filepath.Join(c.Set["OFFSTAGE_DIR"], folder)
		if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("cannot make the private home: %w", err)
		}
		home.Replace(c.Set, name, dir)
	}
	// A command without a desktop stays on the caller's display, whose cookie is in the caller's home by default.
	if c.Set["XAUTHORITY"] == "" && os.Getenv("XAUTHORITY") == "" && os.Getenv("DISPLAY") != "" {
		c.Set["XAUTHORITY"] = filepath.Join(os.Getenv("HOME"), ".Xauthority")
	}
	return nil
}
