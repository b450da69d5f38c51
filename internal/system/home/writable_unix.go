//go:build unix

package home

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// Tests replace these two, so as not to touch the real user's files.
var (
	// accountHome returns the home folder in the user's passwd entry, or "".
	accountHome = func() string {
		if account, err := user.LookupId(strconv.Itoa(os.Geteuid())); err == nil {
			return account.HomeDir
		}
		return ""
	}
	// sharedFolders are the folders in which a substitute home may be created. The first survives a reboot,
	// as profiles should. TMPDIR is not among them, because it differs between one user's commands.
	sharedFolders = []string{"/var/tmp", "/tmp"}
)

// Writable returns a home folder in which this user's programs can keep files: HOME,
// the one in the passwd entry, or a substitute. It returns "" if there is none.
func Writable() string {
	if dir := os.Getenv("HOME"); isWritableFolder(dir) && !belongsToOtherUser(dir) {
		return dir
	} else if dir = accountHome(); isWritableFolder(dir) {
		return dir
	}
	dir, _ := substituteHome()
	return dir
}

func isWritableFolder(dir string) bool {
	return filepath.IsAbs(dir) && unix.Access(dir+"/.", unix.W_OK|unix.X_OK) == nil
}

// canServe reports whether a broker of this user can run in f, or runs there already.
func (f folders) canServe() bool {
	if info, err := os.Lstat(filepath.Join(f.state, "run")); err == nil && !ownedByUser(info) {
		return false // another user's home, as under sudo -E
	}
	if belongsToOtherUser(f.state) || belongsToOtherUser(f.data) {
		return false
	}
	// A sandbox may show the home read-only while the user's broker runs outside it.
	return canMake(f.state) || answers(f.runtime)
}

// belongsToOtherUser reports whether this process runs as root and dir is, or would be created in, another
// user's folder, as under sudo -E. Root could write there, but that user could then not use or remove what
// root had created.
func belongsToOtherUser(dir string) bool {
	if os.Geteuid() != 0 {
		return false
	}
	info, err := os.Stat(nearestExisting(dir))
	return err == nil && !ownedByUser(info)
}

func nearestExisting(dir string) string {
	for errors.Is(unix.Access(dir, unix.F_OK), fs.ErrNotExist) && dir != filepath.Dir(dir) {
		dir = filepath.Dir(dir)
	}
	return dir
}

// canMake reports whether dir is writable or can be created.
func canMake(dir string) bool {
	existing := nearestExisting(dir)
	if !isWritableFolder(existing) {
		return false
	} else if existing == dir {
		return true
	}
	// Permissions are not conclusive: they allow root to write to /proc, yet root cannot create a folder there.
	probe, err := os.MkdirTemp(existing, ".offstage")
	if err == nil {
		_ = os.Remove(probe)
	}
	return err == nil || errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) // a full disk should be reported, not worked around
}

// answers reports whether a broker listens on a socket in dir.
func answers(dir string) bool {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.Type() != fs.ModeSocket || filepath.Ext(entry.Name()) != ".sock" {
			continue
		}
		conn, err := net.Dial("unix", filepath.Join(dir, entry.Name()))
		if err == nil {
			_ = conn.Close()
		}
		if !errors.Is(err, syscall.ECONNREFUSED) {
			return true
		}
	}
	return false
}

func ownedByUser(info fs.FileInfo) bool { return int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid() }

// substituteHome returns this user's private folder under one of sharedFolders, and creates it on first use.
// Anybody can create a name there first, so it skips any name that is not a private folder of ours.
func substituteHome() (string, error) {
	prefix := fmt.Sprintf("offstage-%d.", os.Geteuid())
	isOurs := func(dir string) bool {
		info, err := os.Lstat(dir)
		return err == nil && info.IsDir() && ownedByUser(info) && info.Mode().Perm() == 0o700 && isWritableFolder(dir)
	}
	// Keep using an existing folder, even if an earlier name has since become free.
	for _, shared := range sharedFolders {
		names, _ := filepath.Glob(filepath.Join(shared, prefix+"*"))
		for _, dir := range names {
			if isOurs(dir) {
				return dir, nil
			}
		}
	}
	// Concurrent commands try the same names in the same order, so they all choose the same folder.
	var err error
	for _, shared := range sharedFolders {
		for n := 0; ; n++ {
			dir := filepath.Join(shared, prefix+strconv.Itoa(n))
			if err = os.Mkdir(dir, 0o700); err == nil {
				return dir, os.Chmod(dir, 0o700) // override the umask
			} else if isOurs(dir) {
				return dir, nil
			} else if !errors.Is(err, fs.ErrExist) {
				break
			}
		}
	}
	return "", fmt.Errorf("there is no home folder that can be written, and no substitute could be made: %w; set OFFSTAGE_HOME to a folder that you can write", err)
}
