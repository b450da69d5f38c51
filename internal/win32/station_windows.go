package win32

import (
	"unsafe"

	"golang.org/x/sys/windows"
)

var (
	getProcessWindowStation  = user32.NewProc("GetProcessWindowStation")
	getUserObjectInformation = user32.NewProc("GetUserObjectInformationW")
)

// DefaultDesktop names, for lpDesktop, the ordinary desktop of this process's window station,
// which under SSH or a service is not WinSta0. It is "" if there is none that this process may use.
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
