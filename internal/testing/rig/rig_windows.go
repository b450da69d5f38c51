package rig

import (
	"os"
	"runtime"
	"strings"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/offstage-dev/offstage/internal/system/home"
	"github.com/offstage-dev/offstage/internal/system/win32"
)

const (
	exe     = ".exe"
	logName = "tbbroker.log"
)

// setPlatformEnv sets Pipe, and the variables that this system's programs expect.
func (r *Rig) setPlatformEnv(user, tmp string) {
	r.Pipe = home.PipeFor(r.Home)
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		for _, kept := range []string{"SYSTEM", "WINDIR", "COMSPEC", "PATHEXT", "PROGRAM", "USERPROFILE", "WINE"} {
			if strings.HasPrefix(strings.ToUpper(name), kept) {
				r.Setenv(name, value)
			}
		}
	}
	r.Setenv("USERNAME", strings.TrimPrefix(r.Pipe, `\\.\pipe\`)) // tbbroker's pipe is named after the user, so this makes it unique to the rig too
	r.Setenv("LOCALAPPDATA", user)
	r.Setenv("APPDATA", user)
	r.Setenv("TEMP", tmp)
	r.Setenv("TMP", tmp)
}

// removeAll removes a folder. It retries, because a program's file stays locked for a moment after the program exits.
func removeAll(dir string) (err error) {
	eventually(func() bool { err = os.RemoveAll(dir); return err == nil })
	return err
}

var (
	user32           = windows.NewLazySystemDLL("user32.dll")
	setThreadDesktop = user32.NewProc("SetThreadDesktop")
	createWindow     = user32.NewProc("CreateWindowExW")
	getMessage       = user32.NewProc("GetMessageW")
	dispatchMessage  = user32.NewProc("DispatchMessageW")
)

func showWindow() error { return ShowWindow(os.Getenv("OFFSTAGE_DESKTOP")) }

// ShowWindow puts a window on a desktop, for as long as the process runs.
func ShowWindow(desktop string) error {
	shown := make(chan error)
	go func() {
		runtime.LockOSThread() // a window belongs to the thread that created it
		shown <- makeWindow(desktop)
		for message := new([8]uint64); ; {
			_, _, _ = getMessage.Call(uintptr(unsafe.Pointer(message)), 0, 0, 0)
			_, _, _ = dispatchMessage.Call(uintptr(unsafe.Pointer(message)))
		}
	}()
	return <-shown
}

func makeWindow(name string) error {
	desktop, err := win32.CreateDesktop(name) // this is how tbbroker's launchers open their desktops
	if err != nil {
		return err
	}
	if ok, _, err := setThreadDesktop.Call(uintptr(desktop)); ok == 0 {
		return os.NewSyscallError("SetThreadDesktop", err)
	}
	const visiblePopup = 0x90000000
	class := windows.StringToUTF16Ptr("STATIC")
	if window, _, err := createWindow.Call(0, uintptr(unsafe.Pointer(class)), 0, visiblePopup, 0, 0, 100, 100, 0, 0, 0, 0); window == 0 {
		return os.NewSyscallError("CreateWindowEx", err)
	}
	return nil
}
