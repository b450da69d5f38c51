package proc

import (
	"unsafe"

	"golang.org/x/sys/windows"
)

var ntQueryInformationThread = windows.NewLazySystemDLL("ntdll.dll").NewProc("NtQueryInformationThread")

// Suspended reports whether every thread of a process is suspended.
func Suspended(pid int) (suspended bool) {
	snapshot, err := windows.CreateToolhelp32Snapshot(windows.TH32CS_SNAPTHREAD, 0)
	if err != nil {
		return false
	}
	defer windows.Close(snapshot)
	entry := windows.ThreadEntry32{Size: uint32(unsafe.Sizeof(windows.ThreadEntry32{}))}
	for err = windows.Thread32First(snapshot, &entry); err == nil; err = windows.Thread32Next(snapshot, &entry) {
		if int(entry.OwnerProcessID) != pid {
			continue
		}
		if suspended = threadSuspended(entry.ThreadID); !suspended {
			return false
		}
	}
	return suspended
}

func threadSuspended(id uint32) bool {
	thread, err := windows.OpenThread(windows.THREAD_QUERY_INFORMATION, false, id)
	if err != nil {
		return false
	}
	defer windows.Close(thread)
	const threadSuspendCount = 35
	var count uint32
	status, _, _ := ntQueryInformationThread.Call(uintptr(thread), threadSuspendCount, uintptr(unsafe.Pointer(&count)), unsafe.Sizeof(count), 0)
	return status == 0 && count > 0
}
