//go:build unix

package rig

import (
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/jezek/xgb"
	"github.com/jezek/xgb/xproto"
)

const (
	exe     = ""
	logName = "offstage.log"
)

// setPlatformEnv sets Pipe, and the variables that this system's programs expect.
func (r *Rig) setPlatformEnv(user, tmp string) {
	r.Pipe = filepath.Join(r.Home, "offstage.sock")
	r.Setenv("HOME", user)
	r.Setenv("TMPDIR", tmp)
	r.Setenv("LANG", "C.UTF-8")
}

// Stalling returns the path of a program that only sleeps. It stands in for a browser or an X server that never becomes
// ready.
func Stalling(t testing.TB) string {
	path := filepath.Join(t.TempDir(), "stalling")
	Check(t, writeProgram(path, []byte("#!/bin/sh\nexec sleep 1000\n")))
	return path
}

func init() {
	// Under nohup or as a shell's background job, these signals are ignored, and every program that a test starts would
	// inherit that. Handling them here gives the children the default behaviour.
	for _, sig := range []os.Signal{syscall.SIGHUP, syscall.SIGINT} {
		if signal.Ignored(sig) && filepath.Base(os.Args[0]) != "fixture" {
			signal.Notify(make(chan os.Signal, 1), sig)
		}
	}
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
