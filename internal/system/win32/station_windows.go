package win32

import (
	"unsafe"

	"golang.org/x/sys/windows"
)

var (
	getProcessWindowStation  = user32.NewProc("GetProcessWindowStation")
	getUserObjectInformation = user32.NewProc("GetUserObjectInformationW")
)

// DefaultDesktop returns the lpDesktop name of the default desktop of this process's window station. Under SSH
// or a service, that station is not WinSta0. The result is "" if this process cannot open the desktop.
func DefaultDesktop() string {
	desktop, err := OpenDesktop("Default")
	if err != nil {
		return ""
	}
	desktop.Close()
	const name = 2 // UOI_NAME
	var station [windows.MAX_PATH]uint16
	if ok, _, _ := getUserObjectInformation.Call(call(getProcessWindowStation), name, uintptr(unsafe.Pointer(&station)), unsafe.Sizeof(station), 0); ok == 0 {
		return ""
	}
	return windows.UTF16ToString(station[:]) + `\Default`
}
