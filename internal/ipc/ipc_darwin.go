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
	pid, _ = unix.GetsockoptInt(fd, unix.SOL_LOCAL, unix.LOCAL_PEERPID) // one that has hung up already has none
	return pid, int(cred.Uid), nil
}

// socketAddress reaches a path too long for a sockaddr through a link to its folder.
// The address is good until done is called.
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
