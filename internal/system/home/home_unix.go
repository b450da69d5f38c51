//go:build unix

package home

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

const logName = "offstage.log"

// Locates reports whether a variable helps to decide where a broker's files are.
func Locates(name string) bool {
	return slices.Contains([]string{"OFFSTAGE_HOME", "HOME", "XDG_STATE_HOME", "XDG_DATA_HOME", "XDG_CONFIG_HOME", "XDG_RUNTIME_DIR"}, name)
}

// osFolders uses the first writable home folder among HOME, the one in the passwd entry, and a substitute.
func osFolders() (folders, error) {
	var config string // the first existing config folder; it need only be readable
	for _, lookUp := range []func() string{func() string { return Getenv("HOME") }, accountHome} {
		if home := lookUp(); filepath.IsAbs(home) {
			f := foldersUnder(home)
			if f.canServe() {
				return f, nil
			}
			if _, err := os.Stat(f.config); err == nil && !belongsToOtherUser(f.config) {
				config = cmp.Or(config, f.config)
			}
		}
	}
	home, err := substituteHome()
	if err != nil {
		return folders{}, err
	}
	f := foldersUnder(home)
	if !f.canServe() {
		f.state = filepath.Join(home, ".local/state/offstage") // XDG_STATE_HOME cannot be written either
	}
	// Keep the socket out of XDG_RUNTIME_DIR. Commands that do have a home look there, and must not find a
	// broker that lacks their profiles.
	f.runtime, f.config, f.substitute = filepath.Join(f.state, "run"), cmp.Or(config, f.config), true
	return f, nil
}

func foldersUnder(home string) folders {
	under := func(variable, usual string) string {
		if dir := Getenv(variable); filepath.IsAbs(dir) && !belongsToOtherUser(filepath.Join(dir, "offstage")) {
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
	return f
}

// runtimeFolder chooses the runtime folder. It prefers the one already in use, which is state/run or the
// target of that link. A login shell has XDG_RUNTIME_DIR and a cron job does not, but both must find the same
// broker.
func runtimeFolder(state string) string {
	fallback := filepath.Join(state, "run")
	if target, err := os.Readlink(fallback); err == nil {
		if owned(target) {
			return target
		}
	} else if owned(fallback) {
		return fallback
	}
	if dir := Getenv("XDG_RUNTIME_DIR"); filepath.IsAbs(dir) && owned(dir) {
		return filepath.Join(dir, "offstage")
	}
	if _, err := os.Readlink(fallback); err == nil {
		return spareRuntime(state) // the link is stale, and no folder can be made through it
	}
	return fallback
}

func spareRuntime(state string) string { return filepath.Join(state, "runtime") }

func owned(dir string) bool {
	info, err := os.Stat(dir)
	return err == nil && info.IsDir() && unshared(info)
}

func unshared(info os.FileInfo) bool { return info.Mode()&os.ModeSticky == 0 && ownedByUser(info) }

func makePrivate(_ folders, dir string) error { return os.MkdirAll(dir, 0o700) }

// checkOwner refuses a runtime folder that exists and is not the user's own.
func checkOwner(user folders) error {
	if info, err := os.Stat(user.runtime); err == nil && info.IsDir() && !unshared(info) {
		return fmt.Errorf("%s is shared with other users or belongs to one; set OFFSTAGE_HOME to a folder of your own", user.runtime)
	}
	return nil
}

// Remake is like Make, for a broker that is already running. If the runtime folder cannot be recreated, as
// after logind has removed XDG_RUNTIME_DIR, it returns paths whose runtime folder is inside the state folder.
func (p Paths) Remake() (Paths, error) {
	if err := p.Make(); err != nil {
		if p.Fallback().Make() != nil {
			return p, err
		}
		p = p.Fallback()
	}
	// A command that found neither the runtime folder nor the link to it may have created a real folder in
	// place of the link.
	link := filepath.Join(p.user.state, "run")
	if info, err := os.Lstat(link); err != nil || !info.IsDir() || p.user.runtime == link || p.user.runtime == p.user.state {
		return p, nil //nolint:nilerr // the link is as it should be
	}
	if os.Remove(link) == nil {
		return p, p.Make()
	}
	if filepath.Dir(p.Pipe) == p.user.runtime { // a broker on another pipe uses the folder
		_ = os.Symlink(p.Pipe, filepath.Join(link, filepath.Base(p.Pipe)))
	}
	return p, nil
}

// Fallback returns p with a runtime folder in the state folder, which no logout removes.
func (p Paths) Fallback() Paths {
	if p.user.runtime == p.user.state {
		return p
	}
	moved := p
	moved.user.runtime = spareRuntime(p.user.state)
	for _, path := range []*string{&moved.Runtime, &moved.Pipe} {
		if rest, ok := strings.CutPrefix(*path, p.user.runtime); ok {
			*path = moved.user.runtime + rest
		}
	}
	return moved
}

// CurrentPipe returns the path of the socket in the runtime folder that is in use now.
// That differs from p.Pipe if the folder was missing when p was located, and its broker has restored it since.
func (p Paths) CurrentPipe() string {
	identity := pipeIdentity(p.user, p.Pipe)
	if filepath.IsAbs(identity) || p.user.runtime == p.user.state {
		return p.Pipe
	}
	return filepath.Join(runtimeFolder(p.user.state), identity)
}

func secure(user folders) error {
	if err := checkOwner(user); err != nil {
		return err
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

// fullPipe returns the socket's full path. It treats a value that contains a slash as a path, and any other
// value as a name.
func fullPipe(user folders, pipe string) (string, error) {
	if strings.Contains(pipe, "/") {
		return filepath.Abs(Expand(pipe))
	}
	return filepath.Join(user.runtime, strings.TrimSuffix(pipe, ".sock")+".sock"), nil
}

// pipeIdentity returns the pipe's path without the runtime folder. That folder can change between logins, and
// even between the moments at which a client and the offstaged that it starts look for the socket.
func pipeIdentity(user folders, pipe string) string {
	if dir := filepath.Dir(pipe); user.runtime != user.state &&
		(dir == spareRuntime(user.state) || dir == filepath.Join(user.state, "run") || dir == filepath.Join(Getenv("XDG_RUNTIME_DIR"), "offstage")) {
		return filepath.Base(pipe)
	}
	return strings.TrimPrefix(pipe, user.runtime+"/")
}
