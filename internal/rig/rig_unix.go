//go:build unix

package rig

import (
	"os"
	"path/filepath"

	"github.com/jezek/xgb"
	"github.com/jezek/xgb/xproto"
)

const (
	exe     = ""
	logName = "offstage.log"
)

// settle sets Pipe, and the variables that this system's programs expect.
func (r *Rig) settle(user, tmp string) {
	r.Pipe = filepath.Join(r.Home, "offstage.sock")
	r.Setenv("HOME", user)
	r.Setenv("TMPDIR", tmp)
	r.Setenv("LANG", "C.UTF-8")
}

func removeAll(dir string) error { return os.RemoveAll(dir) }

// showWindow puts a window on the desktop that the environment names, for as long as the process runs.
func showWindow() error {
	x, err := xgb.NewConn()
	if err != nil {
		return err
	}
	id, err := xproto.NewWindowId(x)
	if err != nil {
		return err
	}
	root := xproto.Setup(x).DefaultScreen(x).Root
	xproto.CreateWindow(x, 0, id, root, 0, 0, 100, 100, 0, xproto.WindowClassInputOutput, 0, 0, nil)
	return xproto.MapWindowChecked(x, id).Check()
}
