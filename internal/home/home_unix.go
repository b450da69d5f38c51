//go:build unix

package home

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
)

const logName = "offstage.log"

func osFolders() (folders, error) {
	home, err := os.UserHomeDir()
	if err != nil {
		return folders{}, fmt.Errorf("%w; set it, or set OFFSTAGE_HOME", err)
	}
	under := func(variable, usual string) string {
		if dir := os.Getenv(variable); filepath.IsAbs(dir) {
			return filepath.Join(dir, "offstage")
		}
		if runtime.GOOS == "darwin" {
			usual = "Library/Application Support"
		}
		return filepath.Join(home, usual, "offstage")
	}
	f := folders{
		state:  under("XDG_STATE_HOME", ".local/state"),
		data:   under("XDG_DATA_HOME", ".local/share"),
		config: under("XDG_CONFIG_HOME", ".config"),
	}
	f.runtime = runtimeFolder(f.state)
	return f, nil
}

// runtimeFolder prefers the folder already in use, which state/run is or links
// to. A login shell has XDG_RUNTIME_DIR and cron has not, yet both must find
// the same broker.
func runtimeFolder(state string) string {
	fallback := filepath.Join(state, "run")
	if target, err := os.Readlink(fallback); err == nil {
		if owned(target) {
			return target
		}
	} else if owned(fallback) {
		return fallback
	}
	if dir := os.Getenv("XDG_RUNTIME_DIR"); filepath.IsAbs(dir) && owned(dir) {
		return filepath.Join(dir, "offstage")
	}
	if _, err := os.Readlink(fallback); err == nil {
		return fallback + "time" // the link is stale, and no folder can be made through it
	}
	return fallback
}

func owned(dir string) bool {
	info, err := os.Stat(dir)
	return err == nil && info.IsDir() && info.Mode()&os.ModeSticky == 0 && int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid()
}

func makePrivate(_ folders, dir string) error { return os.MkdirAll(dir, 0o700) }

func secure(user folders) error {
	if !owned(user.runtime) {
		return fmt.Errorf("%s is shared with other users or belongs to one; set OFFSTAGE_HOME to a folder of your own", user.runtime)
	}
	if link := filepath.Join(user.state, "run"); user.runtime != user.state && user.runtime != link {
		if target, err := os.Readlink(link); err == nil && target != user.runtime {
			_ = os.Remove(link)
		}
		_ = os.Symlink(user.runtime, link) // it is usually there already
	}
	return os.Chmod(user.runtime, 0o700)
}

func defaultPipe(user folders) string { return filepath.Join(user.runtime, "offstage.sock") }

// fullPipe takes a value with a slash as a path, and any other as a name.
func fullPipe(user folders, pipe string) (string, error) {
	if strings.Contains(pipe, "/") {
		return filepath.Abs(pipe)
	}
	return filepath.Join(user.runtime, strings.TrimSuffix(pipe, ".sock")+".sock"), nil
}

// pipeIdentity leaves out the runtime folder, which can move between logins.
func pipeIdentity(user folders, pipe string) string {
	return strings.TrimPrefix(pipe, user.runtime+"/")
}
