package doctor

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/offstage-dev/offstage/internal/config"
	"github.com/offstage-dev/offstage/internal/system/hint"
	"github.com/offstage-dev/offstage/internal/system/home"
	"github.com/offstage-dev/offstage/internal/system/proc"
)

// searchVariables list the folders in which the broker looks for programs, and for noVNC.
var searchVariables = map[string]func() []string{"PATH": hint.SystemPath, "XDG_DATA_DIRS": hint.SystemData}

// nextEnvironment returns the searchVariables of a broker that this process would start. The argument is the
// origin of a crashed broker, or nil.
func nextEnvironment(last *config.Origin) (env []string) {
	if last != nil && !last.Automatic {
		return last.Environ()
	} else if runtime.GOOS == "windows" {
		return nil
	}
	for name, system := range searchVariables {
		own := slices.DeleteFunc(filepath.SplitList(os.Getenv(name)), func(dir string) bool { return !filepath.IsAbs(dir) })
		env = append(env, name+"="+strings.Join(append(system(), own...), ":"))
	}
	return env
}

// searchLike makes this process search for programs in the folders that env lists, until restore is called.
// An empty env changes nothing.
func searchLike(env []string) (restore func()) {
	own := os.Environ()
	adopt := func(env []string) {
		for name := range searchVariables {
			// Links are resolved so that the report shows where a program really is.
			dirs := filepath.SplitList(proc.Lookup(env, name))
			for i, dir := range dirs {
				if target, err := os.Readlink(dir); err == nil && filepath.IsAbs(target) {
					dirs[i] = target
				}
			}
			_ = os.Setenv(name, strings.Join(dirs, string(filepath.ListSeparator)))
		}
	}
	if len(env) > 0 {
		adopt(env)
	}
	return func() {
		for name := range searchVariables {
			_ = os.Setenv(name, proc.Lookup(own, name))
		}
	}
}

// remedy returns advice on how to restart the broker so that it inherits from this process.
func remedy(automatic bool) string {
	if automatic {
		return "to change that, run here: offstage restart"
	}
	return "to change that, run here: offstaged restart"
}

// checkHome warns if the broker's HOME, which came from its first caller, differs from ours.
func (e *checker) checkHome(env []string) {
	if theirs, ours := proc.Lookup(env, "HOME"), home.Getenv("HOME"); theirs != "" && ours != "" && filepath.Clean(theirs) != filepath.Clean(ours) {
		e.print("warning", "broker", fmt.Sprintf("its HOME is %s, and yours is %s; to change that, run offstage stop, and then start it from here", theirs, ours))
	}
}
