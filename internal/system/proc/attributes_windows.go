package proc

import (
	"math/bits"
	"slices"
	"unsafe"

	"golang.org/x/sys/windows"
)

var (
	getAffinity = windows.NewLazySystemDLL("kernel32.dll").NewProc("GetProcessAffinityMask")
	setAffinity = windows.NewLazySystemDLL("kernel32.dll").NewProc("SetProcessAffinityMask")
)

// affinity returns the processors that this process may use, and those that the system has.
func affinity() (own, system []int) {
	var ownMask, systemMask uintptr
	_, _, _ = getAffinity.Call(uintptr(windows.CurrentProcess()), uintptr(unsafe.Pointer(&ownMask)), uintptr(unsafe.Pointer(&systemMask)))
	for cpu := range bits.UintSize {
		if ownMask>>cpu&1 == 1 {
			own = append(own, cpu)
		}
		if systemMask>>cpu&1 == 1 {
			system = append(system, cpu)
		}
	}
	return own, system
}

func usualAttributes() Attributes {
	_, cpus := affinity()
	return Attributes{Policy: windows.NORMAL_PRIORITY_CLASS, CPUs: cpus}
}

func ownAttributes() Attributes {
	cpus, _ := affinity()
	class, _ := windows.GetPriorityClass(windows.CurrentProcess())
	return Attributes{Policy: class, CPUs: cpus}
}

func (a *Attributes) apply() {
	_ = windows.SetPriorityClass(windows.CurrentProcess(), a.Policy)
	// Setting a mask confines a process to one processor group, so set it only if it has changed.
	if own, _ := affinity(); !slices.Equal(own, a.CPUs) {
		var mask uintptr
		for _, cpu := range a.CPUs {
			mask |= 1 << cpu
		}
		_, _, _ = setAffinity.Call(uintptr(windows.CurrentProcess()), mask)
	}
}

func resetSignals() (undo func()) { return func() {} }

// environOf returns nil, because Windows has no call that reads another process's environment.
func environOf(int) []string { return nil }
