//go:build unix

package port

import (
	"errors"
	"os"
	"sync"
	"syscall"
)

// free binds the IPv6 and IPv4 wildcard addresses without SO_REUSEADDR, which fails if any socket uses the port.
// A test with net.Listen would miss a socket on ::1 or in TIME_WAIT.
func free(port int) (bool, error) {
	err := bind(syscall.AF_INET6, &syscall.SockaddrInet6{Port: port}, false)
	// Try IPv4 as well. A host may have no IPv6, and on macOS the IPv6 wildcard does not conflict with an IPv4 socket.
	if err == nil || errors.Is(err, syscall.EAFNOSUPPORT) || errors.Is(err, syscall.EADDRNOTAVAIL) {
		err = bind(syscall.AF_INET, &syscall.SockaddrInet4{Port: port}, false)
	}
	if errors.Is(err, syscall.EADDRINUSE) || errors.Is(err, syscall.EACCES) {
		return false, nil
	}
	return err == nil, err
}

// reusable binds with SO_REUSEADDR, as most servers do. On Linux that still fails if the last server did not set the
// option. On macOS it conflicts only with a socket on the same address, so each address that servers use is tried.
func reusable(port int) (bool, error) {
	for _, try := range []struct {
		family  int
		address syscall.Sockaddr
	}{
		{syscall.AF_INET, &syscall.SockaddrInet4{Port: port}},
		{syscall.AF_INET, &syscall.SockaddrInet4{Port: port, Addr: [4]byte{127, 0, 0, 1}}},
		{syscall.AF_INET6, &syscall.SockaddrInet6{Port: port}},
		{syscall.AF_INET6, &syscall.SockaddrInet6{Port: port, Addr: [16]byte{15: 1}}},
	} {
		switch err := bind(try.family, try.address, true); {
		case errors.Is(err, syscall.EADDRINUSE), errors.Is(err, syscall.EACCES):
			return false, nil
		case err != nil && !errors.Is(err, syscall.EAFNOSUPPORT) && !errors.Is(err, syscall.EADDRNOTAVAIL):
			return false, err
		}
	}
	return true, nil
}

// finishPidfdCheck makes package os test for pidfds now. On Linux it does that once, when a process is first started or
// found, by forking a child without taking ForkLock.
var finishPidfdCheck = sync.OnceFunc(func() {
	if self, err := os.FindProcess(os.Getpid()); err == nil {
		_ = self.Release()
	}
})

func bind(family int, address syscall.Sockaddr, reuse bool) error {
	finishPidfdCheck()
	// A child forked while the socket is open would keep the port bound until it calls exec.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fd, err := syscall.Socket(family, syscall.SOCK_STREAM, 0)
	if err != nil {
		return os.NewSyscallError("socket", err)
	}
	defer syscall.Close(fd)
	if family == syscall.AF_INET6 {
		_ = syscall.SetsockoptInt(fd, syscall.IPPROTO_IPV6, syscall.IPV6_V6ONLY, 0)
	}
	if reuse {
		_ = syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1)
	}
	return os.NewSyscallError("bind", syscall.Bind(fd, address))
}
