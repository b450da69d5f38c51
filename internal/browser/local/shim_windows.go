package local

import (
	"errors"
	"fmt"
	"os"

	"github.com/Microsoft/go-winio"
	"golang.org/x/sys/windows"

	"github.com/offstage-dev/offstage/internal/browser/devtools/hub"
	"github.com/offstage-dev/offstage/internal/system/proc"
	"github.com/offstage-dev/offstage/internal/system/win32"
)

func tempRoot() string { return os.TempDir() }

func tempVariables(dir string) map[string]string { return map[string]string{"TEMP": dir, "TMP": dir} }

// startWithPipe starts the browser with a CDP pipe. It passes the handles of the browser's ends in a flag, because
// Windows has no descriptors 3 and 4.
func startWithPipe(tree *proc.Tree, c proc.Command) (*proc.Child, *proc.Output, *hub.Hub, error) {
	// Do not let Windows kill the browser along with the shim. If the shim is killed, the browser closes when it loses
	// its pipe, and so has time to save its profile.
	if err := tree.Untether(); err != nil {
		return nil, nil, nil, err
	}
	commands, to, err := os.Pipe()
	if err != nil {
		return nil, nil, nil, err
	}
	defer commands.Close()
	from, replies, err := os.Pipe()
	if err != nil {
		return nil, nil, nil, err
	}
	defer replies.Close()
	if c.Desktop == "" { // even a headless browser has windows, and the broker may have been started on a leased desktop
		c.Desktop = win32.DefaultDesktop()
	}
	c.Args = append(c.Args, fmt.Sprintf("--remote-debugging-io-pipes=%d,%d", commands.Fd(), replies.Fd()))
	child, output, err := tree.StartLogged(c, commands, replies)
	if err != nil {
		return nil, nil, nil, errors.Join(err, from.Close(), to.Close())
	}
	return child, output, hub.New(from, to), nil
}

// resume has nothing to do, because Windows has no signal that stops a process.
func resume(*proc.Tree) {}

// linkFolder makes a junction, which unlike a symbolic link needs no privilege.
func linkFolder(target, link string) error {
	if err := os.Mkdir(link, 0o700); err != nil {
		return err
	}
	folder, err := winio.OpenForBackup(link, windows.GENERIC_WRITE, 0, windows.OPEN_EXISTING)
	if err != nil {
		return err
	}
	defer folder.Close()
	junction := winio.EncodeReparsePoint(&winio.ReparsePoint{Target: target, IsMountPoint: true})
	return windows.DeviceIoControl(windows.Handle(folder.Fd()), windows.FSCTL_SET_REPARSE_POINT, &junction[0], uint32(len(junction)), nil, 0, new(uint32), nil)
}

func kill(p *proc.Process) { _ = p.Kill() }
