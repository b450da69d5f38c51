package port

import (
	"errors"
	"os"
	"sync"

	"golang.org/x/sys/windows"
)

const exclusiveAddressUse = ^windows.SO_REUSEADDR // SO_EXCLUSIVEADDRUSE

var startSockets = sync.OnceValue(func() error { return windows.WSAStartup(0x202, &windows.WSAData{}) })

// free tries each address in turn, because an exclusive bind to the loopback
// address succeeds while the same user listens on the wildcard, and the other way round.
func free(port int) (bool, error) {
	if err := startSockets(); err != nil {
		return false, os.NewSyscallError("WSAStartup", err)
	}
	for _, try := range []struct {
		family  int32
		address windows.Sockaddr
	}{
		{windows.AF_INET, &windows.SockaddrInet4{Port: port, Addr: [4]byte{127, 0, 0, 1}}},
		{windows.AF_INET, &windows.SockaddrInet4{Port: port}},
		{windows.AF_INET6, &windows.SockaddrInet6{Port: port, Addr: [16]byte{15: 1}}},
		{windows.AF_INET6, &windows.SockaddrInet6{Port: port}},
	} {
		switch err := bind(try.family, try.address); {
		case errors.Is(err, windows.WSAEADDRINUSE), errors.Is(err, windows.WSAEACCES): // the second also for a range that Hyper-V has set aside
			return false, nil
		case err != nil && try.family == windows.AF_INET: // a host may be without IPv6
			return false, err
		}
	}
	return true, nil
}

// bind does not listen, so the firewall has nothing to ask the user about.
func bind(family int32, address windows.Sockaddr) error {
	socket, err := windows.WSASocket(family, windows.SOCK_STREAM, windows.IPPROTO_TCP, nil, 0, windows.WSA_FLAG_NO_HANDLE_INHERIT)
	if err != nil {
		return os.NewSyscallError("socket", err)
	}
	defer func() { _ = windows.Closesocket(socket) }()
	if err := windows.SetsockoptInt(socket, windows.SOL_SOCKET, exclusiveAddressUse, 1); err != nil {
		return os.NewSyscallError("setsockopt", err)
	}
	return os.NewSyscallError("bind", windows.Bind(socket, address))
}

// ephemeral is the range that Windows comes with. Only netsh and WMI tell of a changed one.
func ephemeral() (first, last int) { return 49152, 65535 }
