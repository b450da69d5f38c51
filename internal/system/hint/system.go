package hint

import (
	"os"
	"runtime"
	"slices"
)

// SystemPath returns the folders in which a Unix system keeps programs for all its users, whatever their PATH.
func SystemPath() []string {
	dirs := []string{"/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"}
	if runtime.GOOS == "darwin" {
		return append(dirs, "/opt/homebrew/bin")
	}
	return append(dirs, existing("/run/wrappers/bin", "/run/current-system/sw/bin", "/run/current-system/profile/bin", "/snap/bin")...)
}

// SystemData returns the system-wide data folders, whatever the user's XDG_DATA_DIRS.
func SystemData() []string {
	return append([]string{"/usr/local/share", "/usr/share"}, existing("/run/current-system/sw/share", "/run/current-system/profile/share")...)
}

// existing returns those of dirs that exist, so that the folders of NixOS, Guix and snapd are listed only on systems
// that have them.
func existing(dirs ...string) []string {
	return slices.DeleteFunc(dirs, func(dir string) bool {
		_, err := os.Stat(dir)
		return err != nil
	})
}
