package shim

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/windows"

	"github.com/offstage-dev/offstage/internal/system/proc"
	"github.com/offstage-dev/offstage/internal/system/win32"
)

// eventName returns the name of the event that a run shim creates. The event's existence identifies the process
// as a shim, and setting the event takes the place of SIGTERM.
func eventName(id proc.ID) *uint16 {
	return windows.StringToUTF16Ptr(fmt.Sprintf(`Global\offstage-shim-%d-%d`, id.PID, id.Start))
}

// Announce marks this process as a shim, so that Is returns true for it. The returned channel is closed when End
// is called on this process.
func Announce() (<-chan struct{}, error) {
	self, err := proc.Open(os.Getpid())
	if err != nil {
		return nil, err
	}
	defer self.Close()
	security, err := win32.OwnerOnly()
	if err != nil {
		return nil, err
	}
	event, err := windows.CreateEvent(security, 1, 0, eventName(self.ID()))
	if err != nil {
		return nil, os.NewSyscallError("CreateEvent", err)
	}
	asked := make(chan struct{})
	go func() {
		_, _ = windows.WaitForSingleObject(event, windows.INFINITE)
		close(asked)
	}()
	return asked, nil
}

func is(p *proc.Process) bool {
	event, err := windows.OpenEvent(windows.SYNCHRONIZE, false, eventName(p.ID()))
	return err == nil && windows.Close(event) == nil
}

func end(p *proc.Process) error {
	event, err := windows.OpenEvent(windows.EVENT_MODIFY_STATE, false, eventName(p.ID()))
	if err != nil {
		return os.NewSyscallError("OpenEvent", err)
	}
	return errors.Join(windows.SetEvent(event), windows.Close(event))
}

// ExemptBroker matches no process, since Windows has no strays to end.
func ExemptBroker(_, _ string) proc.Exempt { return func(int) bool { return false } }

// TreeOf returns no tree, since a shim's job ends when the shim is killed.
func TreeOf(*proc.Process, proc.ID, string) Tree { return Tree{} }

// OlderTree returns no tree, as TreeOf does.
func OlderTree(proc.ID, int, string) Tree { return Tree{} }

// ExemptBrokerOf matches no process, as ExemptBroker does.
func ExemptBrokerOf(*proc.Process) proc.Exempt { return nil }
