//go:build unix

package ipc

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"
)

// lockPath returns the path of the lock file. It is beside the socket, so that even a broker with a different
// home finds it.
func lockPath(path, _ string) string { return path + ".lock" }

// Files returns the files that Claim makes for the pipe at path, which anybody with access can delete.
func Files(path string) []string { return []string{path, lockPath(path, "")} }

// Link makes path a symbolic link to the socket at target, replacing any stale socket or link. It does nothing if the
// two already name one file.
func Link(path, target string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	// A broker may at any moment replace this folder with a link to its own. Working in the open folder keeps us from
	// then replacing its socket with a link to itself.
	dir, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	name := filepath.Base(path)
	ours, _ := dir.Stat(".")
	if theirs, err := os.Stat(filepath.Dir(target)); err != nil || os.SameFile(ours, theirs) && name == filepath.Base(target) {
		return err
	}
	if info, err := dir.Lstat(name); err == nil {
		if err := checkReplaceable(path, info); err != nil {
			return err
		}
		_ = dir.Remove(name) // if it stays, Symlink fails
	}
	return dir.Symlink(target, name)
}

func removeStale(path string) error {
	info, err := os.Lstat(path)
	if err != nil {
		return nil //nolint:nilerr // there is nothing to remove
	} else if err := checkReplaceable(path, info); err != nil {
		return err
	}
	return os.Remove(path)
}

func checkReplaceable(path string, info fs.FileInfo) error {
	if kind := info.Mode().Type(); kind != fs.ModeSocket && kind != fs.ModeSymlink {
		return fmt.Errorf("%s exists and is not a socket; move it, or choose another --pipe", path)
	}
	return nil
}

func absent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, syscall.ENOTSOCK)
}

func dial(ctx context.Context, path string) (net.Conn, error) {
	address, done, err := socketAddress(path)
	if err != nil {
		return nil, err
	}
	defer done()
	var dialer net.Dialer
	conn, err := dialer.DialContext(ctx, "unix", address)
	for errors.Is(err, syscall.EAGAIN) { // the backlog is full
		time.Sleep(10 * time.Millisecond)
		conn, err = dialer.DialContext(ctx, "unix", address)
	}
	if err != nil {
		return nil, err
	}
	if _, err := peerPID(conn); err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return conn, nil
}

// listen listens at path, replacing any stale socket. The caller must hold the lock, so that two brokers
// cannot race to replace it.
func listen(path string) (net.Listener, error) {
	if err := removeStale(path); err != nil {
		return nil, err
	}
	l, err := ListenAt(path)
	if err != nil {
		return nil, err
	}
	ours, _ := os.Lstat(path)
	return &unlinking{Listener: l, unlink: sync.OnceFunc(func() {
		if now, err := os.Lstat(path); err == nil && os.SameFile(ours, now) {
			_ = os.Remove(path)
		}
	})}, nil
}

type unlinking struct {
	net.Listener
	unlink func()
}

func (l *unlinking) Close() error {
	l.unlink()
	return l.Listener.Close()
}

// ListenAt creates a socket that only this user can open. Closing the listener does not remove the socket file.
func ListenAt(path string) (*net.UnixListener, error) {
	address, done, err := socketAddress(path)
	if err != nil {
		return nil, err
	}
	defer done()
	l, err := net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: address})
	if err != nil {
		return nil, err
	}
	l.SetUnlinkOnClose(false)
	if err := os.Chmod(path, 0o600); err != nil {
		_ = l.Close()
		return nil, err
	}
	return l, nil
}

func peerPID(conn net.Conn) (int, error) {
	raw, err := conn.(syscall.Conn).SyscallConn()
	if err != nil {
		return 0, err
	}
	var pid, uid int
	var credErr error
	if err := raw.Control(func(fd uintptr) { pid, uid, credErr = credentials(int(fd)) }); err != nil {
		return 0, err
	}
	if credErr != nil {
		return 0, credErr
	}
	if uid != os.Geteuid() {
		return 0, fmt.Errorf("the other end belongs to another user (uid %d)", uid)
	}
	return pid, nil
}

func hungUp(conn net.Conn) bool {
	_, err := conn.Write(nil)
	return err != nil && !errors.Is(err, os.ErrDeadlineExceeded)
}
