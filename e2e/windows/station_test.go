//go:build windows

package windows

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/offstage-dev/offstage/internal/system/proc"
	"github.com/offstage-dev/offstage/internal/system/win32"
	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

func init() {
	// station creates a window station with some desktops, starts the broker from the first desktop, and keeps running.
	rig.Fixtures["station"] = func(args []string) error {
		station, _, err := user32.NewProc("CreateWindowStationW").Call(uintptr(unsafe.Pointer(windows.StringToUTF16Ptr(args[0]))), 0, windows.GENERIC_ALL, 0)
		if station == 0 {
			return err
		}
		if ok, _, err := user32.NewProc("SetProcessWindowStation").Call(station); ok == 0 {
			return err
		}
		for _, name := range args[1:] {
			if _, err := win32.CreateDesktop(name); err != nil {
				return err
			}
		}
		tree, err := proc.NewTree()
		if err != nil {
			return err
		}
		path, err := exec.LookPath("offstaged")
		if err != nil {
			return err
		}
		start, err := tree.Start(proc.Command{Path: path, Args: []string{path}, Env: os.Environ(), Desktop: args[0] + `\` + args[1]})
		if err != nil {
			return err
		}
		if status := start.Wait(); status != 0 {
			return fmt.Errorf("the start exited with %d", status)
		}
		return rig.Fixtures["linger"](nil)
	}
}

// startedOn reads a process's lpDesktop out of its memory, as Windows has no call for it.
func startedOn(t *testing.T, pid int) string {
	t.Helper()
	process, err := windows.OpenProcess(windows.PROCESS_QUERY_INFORMATION|windows.PROCESS_VM_READ, false, uint32(pid))
	rig.Check(t, err)
	defer windows.Close(process)
	word := func(at uintptr) (value uintptr) {
		rig.Check(t, windows.ReadProcessMemory(process, at, (*byte)(unsafe.Pointer(&value)), unsafe.Sizeof(value), nil))
		return value
	}
	var info [6]uintptr // PROCESS_BASIC_INFORMATION
	rig.Check(t, windows.NtQueryInformationProcess(process, windows.ProcessBasicInformation, unsafe.Pointer(&info), uint32(unsafe.Sizeof(info)), nil))
	var layout windows.RTL_USER_PROCESS_PARAMETERS
	desktop := word(info[1]+unsafe.Offsetof(windows.PEB{}.ProcessParameters)) + unsafe.Offsetof(layout.DesktopInfo)
	size := word(desktop) & 0xffff
	name := make([]uint16, size/2+1)
	_ = windows.ReadProcessMemory(process, word(desktop+unsafe.Offsetof(layout.DesktopInfo.Buffer)), (*byte)(unsafe.Pointer(&name[0])), size, nil)
	return windows.UTF16ToString(name)
}

func TestABrokerThatIsStartedFromALeasedDesktopLeavesIt(t *testing.T) {
	r := withChrome(t)
	r.Must("offstage", "run", "--", "offstage", "restart")
	rig.Match(t, startedOn(t, r.Status().Broker.PID), `^.+\\Default$`)
	_, browser := take(t, r, protocol.BrowserRequest{Headless: true})
	rig.Equal(t, "a headless browser's desktop", browser.Desktop, "Default")
	r.AwaitSlot(1, protocol.SlotFree)
}

func TestAHeadlessBrowserKeepsOffTheLeasedDesktopThatItsBrokerServesFrom(t *testing.T) {
	r := newRig(t)
	install(r, "fixture", filepath.Join(r.Getenv("LOCALAPPDATA"), `Google\Chrome\Application\chrome.exe`))
	lender := rig.New(t)
	lender.Broker()
	grant, _ := lender.Lease(protocol.LeaseRequest{})
	tree, err := proc.NewTree()
	rig.Check(t, err)
	defer tree.End(0, nil)
	_, _, err = tree.StartLogged(proc.Command{Path: rig.Program("offstaged"), Args: []string{"offstaged", "--serve", "--spares", "0"}, Env: r.Env(nil), Desktop: grant.Desktop})
	rig.Check(t, err)
	r.AwaitLeases(0)
	_, browser := take(t, r, protocol.BrowserRequest{Headless: true})
	rig.Match(t, startedOn(t, browser.PID), `^.+\\Default$`)
	r.StopBroker()
}

// SSH and services have window stations of their own.
func TestTheBrokerStaysInItsStartersWindowStation(t *testing.T) {
	if !windows.GetCurrentProcessToken().IsElevated() {
		t.Skip("only an administrator may name a window station")
	}
	for desktop, want := range map[string]string{"Default": `^%s\\Default$`, "Other": `^(%s\\First)?$`} {
		t.Run(desktop, func(t *testing.T) {
			r, station := newRig(t), rand.Text()
			r.Start("fixture", "station", station, "First", desktop).AwaitStdout(`(?m)^\d+$`)
			rig.Match(t, startedOn(t, r.Status().Broker.PID), fmt.Sprintf(want, station))
			r.Lease(protocol.LeaseRequest{})
			r.StopBroker()
		})
	}
}
