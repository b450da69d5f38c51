package port

import (
	"errors"
	"os"
	"sync"

	"golang.org/x/sys/windows"
)

const exclusiveAddressUse = ^windows.SO_REUSEADDR // SO_EXCLUSIVEADDRUSE

var startSockets = sync.OnceValue(func() error { return windows.WSAStartup(0x202, &windows.WSAData{}) })

func free(port int) (bool, error) { return canBind(port, true) }

// reusable binds with no options, as most servers do. Windows allows that despite connections in TIME_WAIT.
func reusable(port int) (bool, error) { return canBind(port, false) }

// canBind tries each address in turn, because an exclusive bind to the loopback
// address succeeds while the same user listens on the wildcard, and the other way round.
func canBind(port int, exclusive bool) (bool, error) {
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
		switch err := bind(try.family, try.address, exclusive); {
		case errors.Is(err, windows.WSAEADDRINUSE), errors.Is(err, windows.WSAEACCES): // WSAEACCES also covers ranges that Hyper-V has reserved
			return false, nil
		case err != nil && try.family == windows.AF_INET: // IPv6 errors are ignored, since a host may have no IPv6
			return false, err
		}
	}
	return true, nil
}

// bind binds a socket and closes it again. It does not listen, so the firewall does not prompt the user.
func bind(family int32, address windows.Sockaddr, exclusive bool) error {
	socket, err := windows.WSASocket(family, windows.SOCK_STREAM, windows.IPPROTO_TCP, nil, 0, windows.WSA_FLAG_NO_HANDLE_INHERIT)
	if err != nil {
		return os.NewSyscallError("socket", err)
	}
	defer func() { _ = windows.Closesocket(socket) }()
	if exclusive {
		if err := windows.SetsockoptInt(socket, windows.SOL_SOCKET, exclusiveAddressUse, 1); err != nil {
			return os.NewSyscallError("setsockopt", err)
		}
	}
	return os.NewSyscallError("bind", windows.Bind(socket, address))
}

// ephemeral returns Windows's default range. A customized range can be read only through netsh or WMI.
func ephemeral() (first, last int) { return 49152, 65535 }
