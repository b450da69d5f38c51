//go:build linux

package xvfb

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// folderParent is /tmp regardless of TMPDIR. That is the only place from which snapd copies a cookie into a
// snap, and the path is short enough for the sockets inside the folder.
const folderParent = "/tmp"

func folderPrefix() string { return fmt.Sprintf("offstage-display-%d-", os.Geteuid()) }

// Folder holds the files that one lease needs to use a display. The process that made it holds a lock
// on it, so a folder without a lock was left by a process that was killed, and SweepFolders removes it.
type Folder struct {
	Path string
	lock *os.File
}

// NewFolder makes an empty Folder that only this user can open.
func NewFolder() (*Folder, error) {
	for {
		path, err := os.MkdirTemp(folderParent, folderPrefix())
		if err != nil {
			return nil, fmt.Errorf("cannot make a folder for the display's cookie: %w", err)
		}
		f, err := lockFolder(path)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.EWOULDBLOCK) {
			continue // a sweep found the folder before we had locked it
		} else if err != nil {
			_ = os.Remove(path)
			return nil, fmt.Errorf("cannot lock %s: %w", path, err)
		}
		return f, nil
	}
}

func lockFolder(path string) (*Folder, error) {
	lock, err := os.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return nil, err
	}
	var info syscall.Stat_t
	if err = syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err == nil {
		err = syscall.Lstat(path, &info) // the last holder of the lock may have removed the folder
	}
	if err == nil && int(info.Uid) != os.Geteuid() {
		err = fs.ErrPermission
	}
	if err != nil {
		_ = lock.Close()
		return nil, err
	}
	return &Folder{Path: path, lock: lock}, nil
}

// Restore makes the folder again if it has been deleted.
func (f *Folder) Restore() error {
	locked, err := f.lock.Stat()
	if present, _ := os.Lstat(f.Path); err != nil || os.SameFile(locked, present) {
		return err
	}
	if err := os.Mkdir(f.Path, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	remade, err := lockFolder(f.Path) // this refuses a folder that another user has put in its place
	if err != nil {
		return err
	}
	_ = f.lock.Close()
	f.lock = remade.lock
	return f.lock.Chmod(0o700)
}

// SignalDeletion has the kernel send this process SIGIO the next time that an entry of the folder is deleted.
// It uses dnotify because a user may have only 128 inotify instances, and there can be more desktops than that.
func (f *Folder) SignalDeletion() {
	const dnDelete = 0x8
	_, _ = unix.FcntlInt(f.lock.Fd(), unix.F_NOTIFY, dnDelete) // if this fails, deleted files are not restored
}

// Remove removes the folder and its contents. It does nothing if f is nil.
func (f *Folder) Remove() {
	if f == nil {
		return
	}
	defer f.lock.Close()
	// gvfs and the document portal mount the user's own files here, and those must not be deleted.
	mounts := f.mounts()
	for _, mount := range mounts {
		unmount(mount)
	}
	if len(mounts) == 0 || len(f.mounts()) == 0 {
		_ = os.RemoveAll(f.Path)
	}
}

// mounts lists the mount points inside the folder.
func (f *Folder) mounts() (points []string) {
	path, err := filepath.EvalSymlinks(f.Path)
	if err != nil {
		return nil
	}
	table, _ := os.ReadFile("/proc/self/mounts")
	for line := range strings.Lines(string(table)) {
		if fields := strings.Fields(line); len(fields) > 1 && strings.HasPrefix(fields[1], path+"/") {
			points = append(points, fields[1])
		}
	}
	return points
}

func unmount(point string) {
	if syscall.Unmount(point, syscall.MNT_DETACH) == nil {
		return
	}
	for _, program := range []string{"fusermount3", "fusermount"} {
		if path, err := exec.LookPath(program); err == nil {
			_ = exec.Command(path, "-u", "-z", point).Run() // a shim's Tree may reap the process first, so the caller checks the mounts instead
			return
		}
	}
}

// SweepFolders removes this user's Folders whose processes were killed.
func SweepFolders() {
	paths, _ := filepath.Glob(filepath.Join(folderParent, folderPrefix()+"*"))
	for _, path := range paths {
		if f, err := lockFolder(path); err == nil {
			f.Remove()
		}
	}
}
