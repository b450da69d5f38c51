//go:build unix

package daemon

import (
	"os"
	"os/user"
	"runtime"
	"strconv"
	"strings"

	"github.com/offstage-dev/offstage/internal/config"
	"github.com/offstage-dev/offstage/internal/system/hint"
	"github.com/offstage-dev/offstage/internal/system/home"
	"github.com/offstage-dev/offstage/internal/system/proc"
)

// defaultEnvironment returns the variables that any login of this user has, plus the caller's variables that
// locate offstage's files.
func defaultEnvironment(s config.Settings, caller []string) []string {
	env := []string{
		searchPath("PATH", append(hint.SystemPath(), linksFor(s, "PATH")...)),
		searchPath("XDG_DATA_DIRS", append(hint.SystemData(), linksFor(s, "XDG_DATA_DIRS")...)),
	}
	if runtime.GOOS == "linux" {
		env = append(env, "LANG=C.UTF-8") // selects no language, but allows any text in file names
	}
	uid := strconv.Itoa(os.Geteuid())
	if account, err := user.LookupId(uid); err == nil {
		env = append(env, "USER="+account.Username, "LOGNAME="+account.Username)
	}
	if _, err := os.Stat("/run/user/" + uid); err == nil {
		env = append(env, "XDG_RUNTIME_DIR=/run/user/"+uid)
	}
	if proc.Lookup(caller, "OFFSTAGE_HOME") == "" {
		if proc.Lookup(caller, "XDG_RUNTIME_DIR") == "" { // the broker must choose the same socket as its caller
			env = proc.Filter(env, func(name string) bool { return name != "XDG_RUNTIME_DIR" })
		}
		return append(env, proc.Filter(caller, home.Locates)...)
	}
	// Keep HOME, because a browser's downloads and certificates belong there, unless it is a folder that will
	// be deleted with the caller's lease.
	dir, lease := proc.Lookup(caller, "HOME"), proc.Lookup(caller, "OFFSTAGE_DIR")
	if dir != "" && (lease == "" || !strings.HasPrefix(dir, lease)) {
		env = append(env, "HOME="+dir)
	}
	return env
}
