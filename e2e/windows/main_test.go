//go:build windows

// Package windows tests what only the Windows programs do, on Windows or under Wine.
package windows

import (
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"syscall"
	"testing"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/offstage-dev/offstage/internal/system/proc"
	"github.com/offstage-dev/offstage/internal/testing/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

var (
	kernel32 = windows.NewLazySystemDLL("kernel32.dll")
	user32   = windows.NewLazySystemDLL("user32.dll")
)

func newRig(t *testing.T) *rig.Rig {
	t.Helper()
	t.Parallel()
	return rig.New(t)
}

var underWine = windows.NewLazySystemDLL("ntdll.dll").NewProc("wine_get_version").Find() == nil

// ownDesktop returns the name of the desktop that this process was started on. Wine puts only the first thread that
// asks, and threads that start later, on that desktop.
var ownDesktop = sync.OnceValue(func() string {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	const name = 2 // UOI_NAME
	desktop, _, _ := user32.NewProc("GetThreadDesktop").Call(uintptr(windows.GetCurrentThreadId()))
	var wide [256]uint16
	_, _, _ = user32.NewProc("GetUserObjectInformationW").Call(desktop, name, uintptr(unsafe.Pointer(&wide)), unsafe.Sizeof(wide), 0)
	return windows.UTF16ToString(wide[:])
})

// notepad starts Notepad as tbbroker's clients start their programs: on a desktop given by name, and without telling
// the broker.
func notepad(t *testing.T, r *rig.Rig, desktop string) (pid int, end func()) {
	t.Helper()
	tree, err := proc.NewTree()
	rig.Check(t, err)
	end = func() { tree.End(0, nil) }
	t.Cleanup(end)
	child, err := tree.Start(proc.Command{Path: rig.Need(t, "notepad"), Args: []string{"notepad"}, Env: r.Env(nil), Desktop: desktop})
	rig.Check(t, err)
	return child.PID, end
}

// inConsole runs a fixture in a console of its own, which has no window.
func inConsole(r *rig.Rig, args ...any) *rig.Process {
	cmd := r.Command("fixture", args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NO_WINDOW}
	return r.Launch(cmd)
}

// install copies one of the rig's programs.
func install(r *rig.Rig, program, as string) string { return r.Write(as, r.Read(rig.Program(program))) }

func testdata(t *testing.T, name string) string {
	t.Helper()
	dir, err := os.Getwd()
	rig.Check(t, err)
	return filepath.Join(dir, "testdata", name)
}
