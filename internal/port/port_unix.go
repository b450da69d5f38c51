//go:build unix

package port

import (
	"errors"
	"os"
	"syscall"
)

// free binds each wildcard without SO_REUSEADDR, which any occupant
// refuses. net.Listen overlooks one on ::1, or in TIME_WAIT.
func free(port int) (bool, error) {
	err := bind(syscall.AF_INET6, &syscall.SockaddrInet6{Port: port})
	// A host may be without IPv6, and on macOS its wildcard overlooks an occupant of IPv4's.
	if err == nil || errors.Is(err, syscall.EAFNOSUPPORT) || errors.Is(err, syscall.EADDRNOTAVAIL) {
		err = bind(syscall.AF_INET, &syscall.SockaddrInet4{Port: port})
	}
	if errors.Is(err, syscall.EADDRINUSE) || errors.Is(err, syscall.EACCES) {
		return false, nil
	}
	return err == nil, err
}

func bind(family int, address syscall.Sockaddr) error {
	// A child forked meanwhile would keep the port bound until it has exec'd.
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
	return os.NewSyscallError("bind", syscall.Bind(fd, address))
}
