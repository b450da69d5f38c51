package shim

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/windows"

	"github.com/offstage-dev/offstage/internal/proc"
	"github.com/offstage-dev/offstage/internal/win32"
)

// A shim under offstage run is known by an event that is named after it, and that stands in for SIGTERM.
func eventName(id proc.ID) *uint16 {
	return windows.StringToUTF16Ptr(fmt.Sprintf(`Global\offstage-shim-%d-%d`, id.PID, id.Start))
}

// Announce makes this process one that Is accepts. The channel is closed when End is called on it.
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
