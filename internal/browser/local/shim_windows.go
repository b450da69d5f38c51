package local

import (
	"fmt"
	"os"

	"github.com/offstage-dev/offstage/internal/browser/devtools"
	"github.com/offstage-dev/offstage/internal/proc"
	"github.com/offstage-dev/offstage/internal/win32"
)

func tempRoot() string { return os.TempDir() }

func tempVariables(dir string) map[string]string { return map[string]string{"TEMP": dir, "TMP": dir} }

// startWithPipe names the browser's ends of the pipe by their handles, as Windows has no descriptors 3 and 4.
func startWithPipe(tree *proc.Tree, c proc.Command) (*proc.Child, *proc.Output, *devtools.Conn, error) {
	// Should the shim be killed, the loss of the pipe closes the browser, which then has time to save its profile.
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
	if c.Desktop == "" { // even a headless browser has windows, and a --serve may have been run on a leased desktop
		c.Desktop = win32.DefaultDesktop()
	}
	c.Args = append(c.Args, fmt.Sprintf("--remote-debugging-io-pipes=%d,%d", commands.Fd(), replies.Fd()))
	child, output, err := tree.StartLogged(c, commands, replies)
	return child, output, devtools.OverPipe(from, to), err
}

func kill(p *proc.Process) { _ = p.Kill() }
