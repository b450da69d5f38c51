//go:build windows

package windows

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/offstage-dev/offstage/internal/system/win32"
	"github.com/offstage-dev/offstage/internal/testing/rig"
)

// allowedSIDs returns the SIDs to which an object's DACL grants access.
func allowedSIDs(t *testing.T, security *windows.SECURITY_DESCRIPTOR) (sids []string) {
	t.Helper()
	list, _, err := security.DACL()
	rig.Check(t, err)
	for i := range uint32(list.AceCount) {
		var entry *windows.ACCESS_ALLOWED_ACE
		rig.Check(t, windows.GetAce(list, i, &entry))
		sids = append(sids, (*windows.SID)(unsafe.Pointer(&entry.SidStart)).String())
	}
	return sids
}

func TestThePipeIsInByteModeAndItsOwnersAlone(t *testing.T) {
	r := newRig(t)
	r.Broker()
	pipe, err := os.OpenFile(r.Pipe, os.O_RDWR, 0)
	rig.Check(t, err)
	defer pipe.Close()
	var flags uint32
	rig.Check(t, windows.GetNamedPipeInfo(windows.Handle(pipe.Fd()), &flags, nil, nil, nil))
	rig.Equal(t, "the pipe's type", flags&windows.PIPE_TYPE_MESSAGE, windows.PIPE_TYPE_BYTE)

	security, err := windows.GetSecurityInfo(windows.Handle(pipe.Fd()), windows.SE_KERNEL_OBJECT, windows.DACL_SECURITY_INFORMATION)
	rig.Check(t, err)
	user, err := win32.User()
	rig.Check(t, err)
	rig.Equal(t, "who may open it", allowedSIDs(t, security), []string{user.String()})
}

func TestANewHomeIsClosedToOtherUsers(t *testing.T) {
	r := newRig(t)
	home := filepath.Join(r.Dir, "new", "home")
	r.Setenv("OFFSTAGE_HOME", home)
	r.Must("offstage", "doctor")
	security, err := windows.GetNamedSecurityInfo(home, windows.SE_FILE_OBJECT, windows.DACL_SECURITY_INFORMATION)
	rig.Check(t, err)
	user, err := win32.User()
	rig.Check(t, err)
	const system, administrators = "S-1-5-18", "S-1-5-32-544"
	sids := allowedSIDs(t, security)
	rig.Match(t, strings.Join(sids, " ")+" ", "^(("+user.String()+"|"+system+"|"+administrators+") )+$")
}

func TestACrowdNeverFindsThePipeMissing(t *testing.T) {
	r := newRig(t)
	r.Broker()
	var crowd sync.WaitGroup
	for range 8 {
		crowd.Go(func() {
			for opened := 0; opened < 25; {
				if pipe, err := os.OpenFile(r.Pipe, os.O_RDWR, 0); err == nil {
					opened++
					_ = pipe.Close()
				} else if !errors.Is(err, windows.ERROR_PIPE_BUSY) {
					t.Error(err)
					return
				}
			}
		})
	}
	crowd.Wait()
}

// squat creates a pipe that has the broker's name, but does not belong to a broker.
func squat(t *testing.T, r *rig.Rig, access uint32, security *windows.SecurityAttributes) error {
	pipe, err := windows.CreateNamedPipe(windows.StringToUTF16Ptr(r.Pipe), access, windows.PIPE_TYPE_BYTE, windows.PIPE_UNLIMITED_INSTANCES, 0, 0, 0, security)
	if err == nil {
		t.Cleanup(func() { _ = windows.Close(pipe) })
	}
	return err
}

func TestAPipeThatWillNotOpenIsNoBroker(t *testing.T) {
	r := newRig(t)
	rig.Check(t, squat(t, r, windows.PIPE_ACCESS_INBOUND, nil))
	for _, command := range []string{"status", "stop"} {
		rig.Match(t, r.Exits(4, "offstaged", command).Stderr, regexp.QuoteMeta(r.Pipe+": "+windows.ERROR_ACCESS_DENIED.Error()))
	}
	r.Exits(1, "offstaged", "start")
}

func TestAnotherUsersPipeIsRefused(t *testing.T) {
	r := newRig(t)
	const localService = "S-1-5-19"
	descriptor, err := windows.SecurityDescriptorFromString("O:" + localService + "D:(A;;GA;;;WD)")
	rig.Check(t, err)
	security := &windows.SecurityAttributes{Length: uint32(unsafe.Sizeof(windows.SecurityAttributes{})), SecurityDescriptor: descriptor}
	for _, program := range [][]string{{"offstaged", "status"}, {"offstaged", "start"}, {"offstage", "ps"}} {
		err := squat(t, r, windows.PIPE_ACCESS_DUPLEX, security) // each attempt uses up one instance of the pipe
		if errors.Is(err, windows.ERROR_INVALID_OWNER) {
			t.Skip("this user may not give a pipe to another")
		}
		rig.Check(t, err)
		rig.Match(t, r.Run(program[0], program[1:]).Stderr, `belongs to another user \(`+localService)
	}
}
