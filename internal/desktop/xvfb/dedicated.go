//go:build linux

package xvfb

import (
	"fmt"
	"os"
	"os/exec"
	"slices"

	"github.com/offstage-dev/offstage/internal/system/proc"
)

// Dedicated is an X server that is private to one command. It runs in the tree of the command's shim, without
// involving the broker, and ends with that tree.
type Dedicated struct {
	opts        DedicatedOptions
	tree        *proc.Tree
	log         *os.File
	folder      *Folder
	server      *Server
	cookieAdded bool // the cookie has been added to opts.AuthFile
}

// NewDedicated returns a server that has not been started.
func NewDedicated(tree *proc.Tree, opts DedicatedOptions) *Dedicated {
	return &Dedicated{opts: opts, tree: tree}
}

// Start starts the server, waits until it accepts connections, and returns the variables that make a program use it.
// Ending the tree makes Start fail, if the server has been launched by then.
func (d *Dedicated) Start() (variables map[string]string, err error) {
	if d.log, err = OpenLog(d.opts.LogFile); err != nil {
		return nil, err
	}
	if d.folder, err = NewFolder(); err != nil {
		return nil, err
	}
	o := options{program: d.opts.Program, dir: d.folder.Path, first: d.opts.Number, exact: d.opts.Exact, args: d.opts.Args, log: d.log}
	if d.opts.ListenTCP {
		o.args = slices.Concat(o.args, []string{"-listen", "tcp"})
	}
	if d.server, err = start(d.tree, o); err != nil {
		return nil, err
	}
	if variables, err = d.server.Admit(d.folder); err != nil || d.opts.AuthFile == "" {
		return variables, err
	}
	if err := d.xauth("merge", variables["XAUTHORITY"]); err != nil {
		return nil, err
	}
	variables["XAUTHORITY"], d.cookieAdded = d.opts.AuthFile, true
	return variables, nil
}

// PID returns the process id of a server that has started.
func (d *Dedicated) PID() int { return d.server.PID() }

// CleanUp removes the server's cookie and files, and releases its display. Call it after the tree has ended, even if
// Start failed.
func (d *Dedicated) CleanUp() {
	if d.cookieAdded {
		_ = d.xauth("remove", d.server.Display()) // a failure is harmless: the cookie's server has exited
	}
	d.server.ReleaseDisplay()
	d.folder.Remove()
}

// xauth runs the xauth program on opts.AuthFile, which may hold other cookies and have other writers.
func (d *Dedicated) xauth(args ...string) error {
	path, err := exec.LookPath("xauth")
	if err != nil {
		return err
	}
	child, output, err := d.tree.StartLogged(proc.Command{Path: path, Args: append([]string{path, "-f", d.opts.AuthFile}, args...), Env: os.Environ()})
	if err != nil {
		return err
	}
	status := child.Wait()
	_, _ = d.log.WriteString(output.Text())
	if status != 0 {
		return output.Explain(fmt.Sprintf("xauth exited with status %d", status))
	}
	return nil
}
