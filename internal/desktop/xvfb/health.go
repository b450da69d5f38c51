//go:build linux

package xvfb

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// Ping returns nil if the server admits a new client with the current cookie within timeout. The server
// reads its cookie file when its first client connects, so after a Ping the deletion of that file does no harm.
func (s *Server) Ping(timeout time.Duration) error {
	conn, err := net.Dial("unix", "@"+s.Socket())
	if err != nil {
		return err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(timeout))
	// This is the X protocol's connection setup. A client library would also parse the long reply, which takes much longer.
	setup := []byte{'l', 0}
	for _, field := range []uint16{11, 0, uint16(len(cookieKind)), uint16(len(s.cookie)), 0} {
		setup = binary.LittleEndian.AppendUint16(setup, field)
	}
	setup = append(append(setup, cookieKind+"\x00\x00"...), s.cookie...)
	var success [1]byte
	if _, err = conn.Write(setup); err == nil {
		_, err = io.ReadFull(conn, success[:])
	}
	if err == nil && success[0] != 1 {
		err = errors.New("it refused its own cookie")
	}
	if err != nil {
		return fmt.Errorf("cannot connect to display %s: %w", s.Display(), err)
	}
	return nil
}

// Files returns the paths of the server's own files.
func (s *Server) Files() []string { return []string{s.auth, s.display.socket(), s.display.lock()} }

// CookieInMemory returns an Xauthority file with the current cookie. It has no path, so nobody can delete it.
func (s *Server) CookieInMemory() (*os.File, error) {
	fd, err := unix.MemfdCreate("Xauthority", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	file := os.NewFile(uintptr(fd), "Xauthority")
	if _, err := file.Write(authority("", s.cookie)); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}
