package rig

import (
	"os"
	"strings"
	"unicode/utf16"
	"unsafe"

	"golang.org/x/sys/windows"
)

// Alive reports whether a process is running.
func Alive(pid int) bool {
	process, err := windows.OpenProcess(windows.SYNCHRONIZE, false, uint32(pid))
	if err != nil {
		return false
	}
	defer windows.Close(process)
	state, _ := windows.WaitForSingleObject(process, 0)
	return state != windows.WAIT_OBJECT_0
}

// processes returns the rig's processes, which it finds by looking for the rig's folder in each command line and
// environment.
func (r *Rig) processes() map[int]string {
	found := map[int]string{}
	pids := make([]uint32, 1<<14)
	var size uint32
	_ = windows.EnumProcesses(pids, &size)
	for _, pid := range pids[:size/4] {
		command, environment := parameters(pid)
		if int(pid) != os.Getpid() && strings.Contains(command+environment, r.root+`\`) && Alive(int(pid)) {
			found[int(pid)] = command
		}
	}
	return found
}

// parameters reads a process's command line and environment from its memory, because Windows has no API that returns
// them.
func parameters(pid uint32) (command, environment string) {
	process, err := windows.OpenProcess(windows.PROCESS_QUERY_INFORMATION|windows.PROCESS_VM_READ, false, pid)
	if err != nil {
		return "", ""
	}
	defer windows.Close(process)
	word := func(at uintptr) (value uintptr) {
		_ = windows.ReadProcessMemory(process, at, (*byte)(unsafe.Pointer(&value)), unsafe.Sizeof(value), nil)
		return value
	}
	text := func(at, size uintptr) string {
		wide := make([]uint16, min(size, 1<<20)/2+1)
		_ = windows.ReadProcessMemory(process, at, (*byte)(unsafe.Pointer(&wide[0])), uintptr(len(wide)-1)*2, nil)
		return string(utf16.Decode(wide[:len(wide)-1]))
	}
	var info [6]uintptr // PROCESS_BASIC_INFORMATION
	if windows.NtQueryInformationProcess(process, windows.ProcessBasicInformation, unsafe.Pointer(&info), uint32(unsafe.Sizeof(info)), nil) != nil {
		return "", ""
	}
	var layout windows.RTL_USER_PROCESS_PARAMETERS
	block := word(info[1] + unsafe.Offsetof(windows.PEB{}.ProcessParameters))
	line := block + unsafe.Offsetof(layout.CommandLine)
	return text(word(line+unsafe.Offsetof(layout.CommandLine.Buffer)), word(line)&0xffff),
		text(word(block+unsafe.Offsetof(layout.Environment)), word(block+unsafe.Offsetof(layout.EnvironmentSize)))
}
