//go:build unix

package local

import (
	"os"
	"syscall"

	"github.com/offstage-dev/offstage/internal/browser/devtools"
	"github.com/offstage-dev/offstage/internal/proc"
)

// tempRoot is not TMPDIR, which can be too long for the path of a socket.
func tempRoot() string { return "/tmp" }

func tempVariables(dir string) map[string]string { return map[string]string{"TMPDIR": dir} }

// startWithPipe gives the browser its commands on descriptor 3, and takes its replies on 4.
func startWithPipe(tree *proc.Tree, c proc.Command) (*proc.Child, *proc.Output, *devtools.Conn, error) {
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
	child, output, err := tree.StartLogged(c, commands, replies)
	return child, output, devtools.OverPipe(from, to), err
}

func kill(p *proc.Process) { _ = p.Signal(syscall.SIGKILL) }
