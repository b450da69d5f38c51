package desktop

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/windows"

	"github.com/offstage-dev/offstage/internal/system/win32"
)

// station is the part of the Windows API that win32Kind uses.
type station interface {
	// Claim keeps other brokers from lending a desktop of that name.
	Claim(name string) (release func(), err error)
	Create(name string) (handle, error)
	Open(name string) (handle, error)
}

// handle is an open handle on a desktop, which keeps the desktop from being destroyed.
type handle interface {
	// Owners returns the pid of the process that owns each top-level window.
	Owners() []int
	Close()
}

// system is the station that new pools use.
var system station = windowStation{}

// windowStation is the broker's own window station, which is WinSta0 for a user who has logged on.
type windowStation struct{}

func (windowStation) Claim(name string) (func(), error) {
	wide, err := windows.UTF16PtrFromString(`Local\offstage-desktop-` + strings.ToLower(name))
	if err != nil {
		return nil, err
	}
	claim, err := windows.CreateEvent(nil, 0, 0, wide)
	release := func() { _ = windows.Close(claim) }
	if errors.Is(err, windows.ERROR_ALREADY_EXISTS) || errors.Is(err, windows.ERROR_ACCESS_DENIED) {
		release()
		return nil, fmt.Errorf("another broker lends desktop %s; give this one a --prefix of its own", name)
	}
	return release, os.NewSyscallError("CreateEvent", err)
}

func (windowStation) Create(name string) (handle, error) {
	made, err := win32.CreateDesktop(name)
	if errors.Is(err, windows.ERROR_NOT_ENOUGH_MEMORY) {
		err = fmt.Errorf("%w; the desktop heap is full, so lower --max", err)
	}
	return made, err
}

func (windowStation) Open(name string) (handle, error) { return win32.OpenDesktop(name) }
