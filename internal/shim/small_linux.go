package shim

import (
	"os"
	"path/filepath"
	"syscall"

	"github.com/offstage-dev/offstage/internal/util/version"
)

// The shim of a desktop or browser runs in the command line's binary if it can, because that binary starts several
// times faster than the broker's and uses much less memory.

// versionVariable tells such a shim which version its broker is.
const versionVariable = "OFFSTAGE_SHIM_VERSION"

// SmallProgram returns the offstage that is installed beside this program, and the environment entry that it
// needs to run a role. The path is "" if there is none. If that offstage is of another version, as after an
// upgrade, it exits without serving, and the caller must use Command instead.
func SmallProgram() (path, variable string) {
	self, err := os.Executable()
	if err != nil {
		return "", ""
	}
	// In a shared folder such as /tmp, another user could have put the file there.
	path = filepath.Join(filepath.Dir(self), "offstage")
	var ours, theirs syscall.Stat_t
	if syscall.Stat("/proc/self/exe", &ours) != nil || syscall.Lstat(path, &theirs) != nil || theirs.Uid != ours.Uid {
		return "", ""
	}
	return path, versionVariable + "=" + version.String()
}

// ForSameVersion returns roles that run only for a broker of this program's version.
func ForSameVersion(roles ...Roles) Roles {
	checked := Roles{}
	for _, some := range roles {
		for name, run := range some {
			checked[name] = func(args []string) int {
				if os.Getenv(versionVariable) != version.String() {
					return 125
				}
				_ = os.Unsetenv(versionVariable)
				return run(args)
			}
		}
	}
	return checked
}
