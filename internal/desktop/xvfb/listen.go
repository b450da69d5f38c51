//go:build linux

package xvfb

import (
	"bytes"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
)

// Xvfb takes tens of milliseconds to start, and a client that comes sooner cannot open the display. If we create the
// display's sockets and hand them over, as systemd does, that client waits for the server instead.

// takesSockets reports whether the program is an X server that was built to accept sockets from systemd. The names
// of the functions that a program imports are near the start of its file. A wrapper script has none.
func takesSockets(program string) bool {
	file, err := os.Open(program)
	if err != nil {
		return false
	}
	defer file.Close()
	head := make([]byte, 128<<10)
	n, _ := file.Read(head)
	return bytes.Contains(head[:n], []byte("\x00sd_listen_fds\x00"))
}

// MakeSocketFolder makes the folder that every user's X servers share, unless it exists.
func MakeSocketFolder() {
	if dir := filepath.Dir(new(display).socket()); os.Mkdir(dir, 0o777) == nil {
		_ = os.Chmod(dir, 0o777|os.ModeSticky)
	}
}

// listen creates the display's abstract socket and its socket file. It returns nil if it cannot create both.
func (d *display) listen() []*os.File {
	MakeSocketFolder()
	abstract := listenAt("@" + d.socket())
	if abstract == nil {
		return nil
	}
	_ = os.Remove(d.socket()) // the display is vacant, so a file here was left by a server of ours that was killed
	file := listenAt(d.socket())
	if file == nil {
		_ = abstract.Close()
		return nil
	}
	d.ownsSocket = true
	_ = os.Chmod(d.socket(), 0o777) //nolint:gosec // as Xvfb does; the cookie decides who may use the display
	return []*os.File{abstract, file}
}

// linkSocket prepares dir to be the working folder of a server that is handed its sockets. Such a server believes that
// their path is the bare display number. If it finds no socket at that path when it resets, it closes the real ones
// and listens there instead.
func (d *display) linkSocket(dir string) error {
	return os.Symlink(d.socket(), filepath.Join(dir, strconv.Itoa(d.number)))
}

func listenAt(address string) *os.File {
	fd, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	if syscall.Bind(fd, &syscall.SockaddrUnix{Name: address}) != nil || syscall.Listen(fd, syscall.SOMAXCONN) != nil {
		_ = syscall.Close(fd)
		return nil
	}
	return os.NewFile(uintptr(fd), address)
}
