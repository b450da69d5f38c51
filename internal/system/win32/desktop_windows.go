package win32

import (
	"os"
	"runtime"
	"sync"
	"unsafe"

	"golang.org/x/sys/windows"
)

var (
	user32             = windows.NewLazySystemDLL("user32.dll")
	createDesktop      = user32.NewProc("CreateDesktopW")
	openDesktop        = user32.NewProc("OpenDesktopW")
	closeDesktop       = user32.NewProc("CloseDesktop")
	getThreadDesktop   = user32.NewProc("GetThreadDesktop")
	setThreadDesktop   = user32.NewProc("SetThreadDesktop")
	enumDesktopWindows = user32.NewProc("EnumDesktopWindows")
)

// Desktop is a handle on a desktop of this process's window station. These handles are never inheritable,
// because a child would start on the first desktop whose handle it inherited.
type Desktop windows.Handle

// CreateDesktop makes a desktop, or opens the one that has that name.
func CreateDesktop(name string) (Desktop, error) {
	wide, err := windows.UTF16PtrFromString(name)
	if err != nil {
		return 0, err
	}
	// CreateDesktopW is documented to move the calling thread to the new desktop. If the thread cannot be moved
	// back, it stays locked, so that it exits with its goroutine.
	made := make(chan uintptr)
	go func() {
		runtime.LockOSThread()
		own := threadDesktop()
		var handle uintptr
		handle, _, err = createDesktop.Call(uintptr(unsafe.Pointer(wide)), 0, 0, 0, windows.GENERIC_ALL, 0)
		if call(setThreadDesktop, uintptr(own)) != 0 {
			runtime.UnlockOSThread()
		}
		made <- handle
	}()
	if handle := <-made; handle != 0 {
		return Desktop(handle), nil
	}
	return 0, os.NewSyscallError("CreateDesktop", err)
}

// threadDesktop returns the calling thread's desktop. The handle must not be closed.
func threadDesktop() Desktop {
	return Desktop(call(getThreadDesktop, uintptr(windows.GetCurrentThreadId())))
}

// OpenDesktop opens a desktop that exists.
func OpenDesktop(name string) (Desktop, error) {
	wide, err := windows.UTF16PtrFromString(name)
	if err != nil {
		return 0, err
	}
	handle, _, err := openDesktop.Call(uintptr(unsafe.Pointer(wide)), 0, 0, windows.GENERIC_ALL)
	if handle == 0 {
		return 0, os.NewSyscallError("OpenDesktop", err)
	}
	return Desktop(handle), nil
}

// Close closes the handle. Windows destroys a desktop when it has no handles and no threads left.
func (d Desktop) Close() { _, _, _ = closeDesktop.Call(uintptr(d)) }

var (
	listing sync.Mutex
	listed  []windows.HWND // guarded by listing
	// The callback is created once, because callbacks are never freed and a process can have only a limited number.
	listWindow = sync.OnceValue(func() uintptr {
		return windows.NewCallback(func(window windows.HWND, _ uintptr) uintptr {
			listed = append(listed, window)
			return 1
		})
	})
)

// Windows lists the desktop's top-level windows, visible or not.
func (d Desktop) Windows() []windows.HWND {
	listing.Lock()
	defer listing.Unlock()
	listed = nil
	_, _, _ = enumDesktopWindows.Call(uintptr(d), listWindow(), 0) // it can report failure for an empty desktop
	return listed
}

// Owners returns the pid of the process that owns each top-level window.
func (d Desktop) Owners() (pids []int) {
	for _, window := range d.Windows() {
		var pid uint32
		_, _ = windows.GetWindowThreadProcessId(window, &pid)
		pids = append(pids, int(pid))
	}
	return pids
}
