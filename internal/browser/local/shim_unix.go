//go:build unix

package local

import (
	"errors"
	"os"
	"syscall"

	"github.com/offstage-dev/offstage/internal/browser/devtools/hub"
	"github.com/offstage-dev/offstage/internal/system/proc"
)

// tempRoot returns the parent of the browsers' temporary folders. It ignores TMPDIR, which can be too long for a
// socket's path.
func tempRoot() string { return "/tmp" }

func tempVariables(dir string) map[string]string { return map[string]string{"TMPDIR": dir} }

// startWithPipe starts the browser with a CDP pipe. The browser reads commands from descriptor 3 and writes replies to
// descriptor 4.
func startWithPipe(tree *proc.Tree, c proc.Command) (*proc.Child, *proc.Output, *hub.Hub, error) {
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
	if err != nil {
		return nil, nil, nil, errors.Join(err, from.Close(), to.Close())
	}
	return child, output, hub.New(from, to), nil
}

// resume continues a browser that has been stopped by a signal, so that it can close gracefully.
func resume(tree *proc.Tree) { tree.Continue() }

func linkFolder(target, link string) error { return os.Symlink(target, link) }

func kill(p *proc.Process) { _ = p.Signal(syscall.SIGKILL) }
