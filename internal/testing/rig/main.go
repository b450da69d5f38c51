package rig

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/gofrs/flock"
)

// prebuilt is the environment variable that names a folder with offstage and offstaged already built. It is for tests
// that run without a Go toolchain, as under Wine.
const prebuilt = "RIG_BIN"

var binDir string // holds offstage, offstaged and fixture while the tests run

// Main is a package's TestMain. It builds the programs, with the race detector
// if the tests have it, then runs the tests and exits.
func Main(m *testing.M) {
	if strings.TrimSuffix(filepath.Base(os.Args[0]), exe) == "fixture" {
		os.Exit(runFixture(os.Args[1:]))
	}
	code := 1
	if err := install(); err != nil {
		fmt.Fprintln(os.Stderr, "rig:", err)
	} else {
		code = m.Run()
	}
	_ = removeAll(binDir)
	os.Exit(code)
}

// Program returns the path of offstage, offstaged or fixture.
func Program(name string) string { return filepath.Join(binDir, name+exe) }

// Root returns the repository's folder, or "" if the tests run outside it.
func Root() string {
	for dir, _ := os.Getwd(); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	return ""
}

// install builds the programs and copies them to binDir, so that a later build cannot change them while these tests
// run.
func install() (err error) {
	if binDir, err = os.MkdirTemp("", "offstage-bin"); err != nil {
		return err
	}
	from := os.Getenv(prebuilt)
	if from == "" {
		// Build into a persistent folder, so that the next test package does not have to link the programs again.
		from = filepath.Join(Root(), ".cache", "rig", fmt.Sprint("race-", Race()))
		if err := os.MkdirAll(from, 0o750); err != nil {
			return err
		}
		lock := flock.New(from + ".lock")
		if err := lock.Lock(); err != nil {
			return err
		}
		defer lock.Close()
		if err := build(from); err != nil {
			return err
		}
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	for name, source := range map[string]string{
		"offstage": filepath.Join(from, "offstage"+exe), "offstaged": filepath.Join(from, "offstaged"+exe), "fixture": self,
	} {
		content, err := os.ReadFile(source)
		if err == nil {
			err = writeProgram(Program(name), content)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func build(into string) error {
	cmd := exec.Command("go", "build", "-buildvcs=false", fmt.Sprint("-race=", Race()), "-o", into+string(filepath.Separator))
	if runtime.GOOS == "windows" {
		cmd.Args = append(cmd.Args, "-ldflags=./cmd/offstaged=-H=windowsgui")
	}
	cmd.Args = append(cmd.Args, "./cmd/offstage", "./cmd/offstaged")
	cmd.Dir = Root()
	if !Race() {
		cmd.Env = append(os.Environ(), "CGO_ENABLED=0") // as in a release
	}
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("cannot build the programs: %w\n%s", err, output)
	}
	return nil
}

// Race reports whether the tests, and therefore the programs, are built with the race detector.
func Race() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// writeProgram writes an executable file, and blocks forks while it does. If a forked child inherited the open file,
// running the program would fail with "text file busy".
func writeProgram(path string, content []byte) error {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return os.WriteFile(path, content, 0o700)
}

// dependOnSources walks the programs' source folders. The go command records the files that a test accesses, so this
// stops it from reusing a cached result after the sources have changed.
var dependOnSources = sync.OnceFunc(func() {
	if os.Getenv(prebuilt) != "" {
		return
	}
	for _, dir := range []string{"client", "cmd", "internal", "protocol"} {
		_ = filepath.WalkDir(filepath.Join(Root(), dir), func(string, fs.DirEntry, error) error { return nil })
	}
})
