package daemon

import (
	"crypto/rand"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/offstage-dev/offstage/internal/broker/logfile"
	"github.com/offstage-dev/offstage/internal/browser/chromium"
	"github.com/offstage-dev/offstage/internal/browser/firefox"
	"github.com/offstage-dev/offstage/internal/config"
	"github.com/offstage-dev/offstage/internal/system/hint"
	"github.com/offstage-dev/offstage/internal/system/home"
	"github.com/offstage-dev/offstage/internal/system/proc"
)

// A broker that was started automatically searches the system's folders for the programs that it
// starts, and not its first caller's PATH. Yet a program may be installed only in a folder that some
// callers have on their PATH, as with conda or Nix. So the broker's PATH ends with one symbolic link
// for each program, and the broker points that link at the folder in which a caller has the program.
// Shims that are running already have the same PATH, and so they find the program too.

// dependency is a program or file that the broker or its shims search for in a list of folders.
type dependency struct {
	name     string // the name of its link
	variable string // the variable that lists the folders
	isIn     func(dir string) bool
}

func dependencies(s config.Settings) []dependency {
	program := func(name, given string, usual ...string) dependency {
		return dependency{name, "PATH", func(dir string) bool { return hasProgram(dir, given, usual...) }}
	}
	all := []dependency{
		program("Xvfb", s.XvfbPath, "Xvfb"),
		program("browser", s.BrowserPath, chromium.Names()...),
		program("firefox", s.FirefoxPath, firefox.Names()...),
		program("dbus-daemon", "dbus-daemon"),
		program("openbox", "openbox"),
		program("x11vnc", "x11vnc"),
		program("sway", "sway"),
		program("Xwayland", "Xwayland"),
		{"novnc", "XDG_DATA_DIRS", func(dir string) bool { return hint.NoVNCUnder(dir) != "" }},
	}
	presets := s.Rules.Catalog.Presets
	for _, name := range slices.Sorted(maps.Keys(presets)) {
		if given := presets[name].Path; filepath.Base(given) == given {
			all = append(all, program("preset-"+name, given))
		}
	}
	return all
}

// hasProgram reports whether dir contains the program named by given or, if given is empty, one of the usual programs.
func hasProgram(dir, given string, usual ...string) bool {
	if given != "" {
		usual = []string{given}
	}
	return slices.ContainsFunc(usual, func(name string) bool {
		if filepath.Base(name) != name { // a full path is not searched for
			return false
		}
		path, err := exec.LookPath(filepath.Join(dir, name))
		return err == nil && !chromium.IsSnap(path)
	})
}

func linksFolder(paths home.Paths) string { return filepath.Join(paths.Runtime, "found") }

// linksFor returns the links to append to a variable such as PATH.
func linksFor(s config.Settings, variable string) (links []string) { //nolint:unused // Windows has no such links
	for _, p := range dependencies(s) {
		if link := filepath.Join(linksFolder(s.Paths), p.name); p.variable == variable && !strings.ContainsRune(link, filepath.ListSeparator) {
			links = append(links, link)
		}
	}
	return links
}

// learnPrograms points the links at the folders in which a client has dependencies that the system's folders lack.
func learnPrograms(s config.Settings, log *logfile.Log, client int) {
	var env []string
	for _, p := range dependencies(s) {
		link, searched := filepath.Join(linksFolder(s.Paths), p.name), filepath.SplitList(os.Getenv(p.variable))
		if !slices.Contains(searched, link) { // the broker was started explicitly, and keeps its own PATH
			continue
		}
		if env == nil {
			env = proc.EnvironOf(client)
		}
		theirs := filepath.SplitList(proc.Lookup(env, p.variable))
		at := slices.IndexFunc(theirs, func(dir string) bool { return filepath.IsAbs(dir) && !slices.Contains(searched, dir) && p.isIn(dir) })
		if at < 0 {
			continue
		}
		inSystem := func(dir string) bool { return filepath.Dir(dir) != linksFolder(s.Paths) && p.isIn(dir) }
		if target, _ := os.Readlink(link); target == theirs[at] || slices.ContainsFunc(searched, inSystem) {
			continue
		}
		if err := relink(link, theirs[at]); err != nil {
			log.Printf("cannot use the %s in %q: %v", p.name, theirs[at], err)
		} else {
			log.Printf("%s will be taken from %q, which is on a client's %s", p.name, theirs[at], p.variable)
		}
	}
}

// relink points a link at target atomically, so that the link is never missing.
func relink(link, target string) error {
	if err := os.MkdirAll(filepath.Dir(link), 0o700); err != nil {
		return err
	}
	draft := link + "." + rand.Text()
	if err := os.Symlink(target, draft); err != nil {
		return err
	}
	return os.Rename(draft, link)
}

// forgetPrograms removes the links. It is called when the broker is stopped rather than restarted.
func forgetPrograms(paths home.Paths) { _ = os.RemoveAll(linksFolder(paths)) }
