package ipc

import (
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

func credentials(fd int) (pid, uid int, err error) {
	cred, err := unix.GetsockoptXucred(fd, unix.SOL_LOCAL, unix.LOCAL_PEERCRED)
	if err != nil {
		return 0, 0, err
	}
	pid, _ = unix.GetsockoptInt(fd, unix.SOL_LOCAL, unix.LOCAL_PEERPID) // this fails if the peer has already disconnected
	return pid, int(cred.Uid), nil
}

// socketAddress returns an address for the socket at path. If path is too long for a sockaddr, the address
// goes through a temporary link to its folder. The address is valid until done is called.
func socketAddress(path string) (address string, done func(), err error) {
	if len(path) < len(unix.RawSockaddrUnix{}.Path) {
		return path, func() {}, nil
	}
	short, err := os.MkdirTemp("/tmp", "offstage")
	if err != nil {
		return "", nil, err
	}
	done = func() { _ = os.RemoveAll(short) }
	if err := os.Symlink(filepath.Dir(path), filepath.Join(short, "d")); err != nil {
		done()
		return "", nil, err
	}
	return filepath.Join(short, "d", filepath.Base(path)), done, nil
}
