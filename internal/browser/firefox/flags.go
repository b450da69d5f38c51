package firefox

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"strconv"

	"github.com/offstage-dev/offstage/internal/browser/spec"
)

// These are in a browser's temporary folder.
const debuggerSocket, configFolder = "debugger", "config"

// isolation returns the variables that keep Firefox's own files in dir. Even with a profile of its own, it would write to
// the user's home.
func isolation(dir string) map[string]string {
	return map[string]string{
		"MOZ_APP_DATA": filepath.Join(dir, "application"), "MOZ_LOCAL_APP_DATA": filepath.Join(dir, "cache"), "XDG_CONFIG_HOME": filepath.Join(dir, configFolder),
		"MOZ_CRASHREPORTER_DISABLE":    "1",
		"MOZ_ALLOW_DOWNGRADE":          "1", // an older Firefox otherwise shows a dialog for a profile that a newer one has used
		"MOZ_REMOTE_SETTINGS_DEVTOOLS": "1", // a released Firefox otherwise ignores services.settings.server
	}
}

// Flags returns the flags to start Firefox with. It never hands its command line to a Firefox that is already running.
// The temp folder must be private, and have a short path.
func Flags(o spec.Options, data, temp string) []string {
	flags := []string{"--new-instance", "--profile", data, "--start-debugger-server", sockets(temp).path(debuggerSocket)}
	if o.Headless {
		flags = append(flags, "--headless")
	}
	return flags
}

// ShareSettings links the user's fonts, theme and download folder into the settings that isolation gives Firefox in dir.
// Firefox cannot have the user's whole folder of settings, because its crash helper writes a log there.
func ShareSettings(dir string) {
	users, err := os.UserConfigDir()
	if own := filepath.Join(dir, configFolder); err == nil && os.MkdirAll(own, 0o700) == nil {
		for _, name := range []string{"fontconfig", "user-dirs.dirs", "gtk-3.0", "dconf", "ibus"} {
			_ = os.Symlink(filepath.Join(users, name), filepath.Join(own, name))
		}
	}
}

// MayInherit reports whether an automated Firefox may have one of the broker's variables. These two count even if they are empty.
func MayInherit(variable string) bool {
	return variable != "MOZ_HEADLESS" && variable != "MOZ_MARIONETTE"
}

// Variables returns what to set in an automated Firefox's environment.
func Variables(s spec.Spec, temp string) map[string]string {
	width, height := s.Size()
	variables := isolation(temp)
	maps.Copy(variables, map[string]string{
		"XDG_CACHE_HOME": filepath.Join(temp, "cache"), "GSETTINGS_BACKEND": "memory", "MOZ_DISABLE_AUTO_SAFE_MODE": "1", "MOZ_ENABLE_WAYLAND": "0",
		"MOZ_HEADLESS_WIDTH": strconv.Itoa(width), "MOZ_HEADLESS_HEIGHT": strconv.Itoa(height),
	})
	if s.Wayland {
		variables["MOZ_ENABLE_WAYLAND"] = "1"
	}
	if zone := cmp.Or(s.Timezone, s.Env.TZ); zone != "" {
		variables["TZ"] = zone
	}
	if env := s.Env; env.Language+env.LCAll+env.LCMessages+env.Lang != "" {
		variables["LANGUAGE"], variables["LC_ALL"], variables["LC_MESSAGES"], variables["LANG"] = env.Language, env.LCAll, env.LCMessages, env.Lang
	}
	return variables
}
