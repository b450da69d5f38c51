//go:build unix

package ipc

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"sync"
	"syscall"
	"time"
)

// lockPath is beside the socket, where even a broker with another home finds it.
func lockPath(path, _ string) string { return path + ".lock" }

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

// listen replaces a stale socket. The caller's lock closes the race in doing so.
func listen(path string) (net.Listener, error) {
	if info, err := os.Lstat(path); err == nil {
		if info.Mode().Type() != fs.ModeSocket {
			return nil, fmt.Errorf("%s exists and is not a socket; move it, or choose another --pipe", path)
		}
		if err := os.Remove(path); err != nil {
			return nil, err
		}
	}
	l, err := ListenAt(path)
	if err != nil {
		return nil, err
	}
	return &unlinking{Listener: l, unlink: sync.OnceFunc(func() { _ = os.Remove(path) })}, nil
}

type unlinking struct {
	net.Listener
	unlink func()
}

func (l *unlinking) Close() error {
	l.unlink()
	return l.Listener.Close()
}

// ListenAt makes a socket that only this user can open. Closing it leaves the file.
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
