//go:build linux

package x11

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/offstage-dev/offstage/internal/desktop/session"
	"github.com/offstage-dev/offstage/internal/shim/control"
)

// restoreDelay gives a program that is deleting a lease's folder time to finish before the folder is recreated.
const restoreDelay = 100 * time.Millisecond

// recordHealthy is the last step of Prepare. It records the state that Check and restoreFiles expect to find.
func (d *Desktop) recordHealthy(env map[string]string) error {
	d.env = env
	files := append(d.server.Files(), env["XAUTHORITY"], env[session.RuntimeDir], session.BusSocket(env))
	d.files = slices.DeleteFunc(files, missing) // there may be no bus, and /tmp/.X11-unix may not be writable
	d.folder.SignalDeletion()
	return d.server.Ping(connectTimeout)
}

func missing(path string) bool {
	_, err := os.Lstat(path)
	return err != nil
}

// Check returns an error if a prepared desktop must not be lent. The broker calls it just before lending the
// desktop, so it has to be quick.
func (d *Desktop) Check(control.None, *control.None) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.env == nil {
		return errors.New("it has not been prepared")
	}
	if i := slices.IndexFunc(d.files, missing); i >= 0 {
		return fmt.Errorf("%s has been deleted", d.files[i])
	}
	err := d.server.Ping(connectTimeout)
	return cmp.Or(d.parts.Frozen(), err)
}

// useCookie gives the shim's own connections the server's current cookie.
func (d *Desktop) useCookie() error {
	cookie, err := d.server.CookieInMemory()
	if err != nil {
		return err
	}
	_ = d.cookie.Close()
	d.cookie = cookie
	return os.Setenv("XAUTHORITY", fmt.Sprint("/proc/self/fd/", cookie.Fd()))
}

// restoreDeletedFiles puts back a lease's cookie and runtime folder whenever they are deleted.
func (d *Desktop) restoreDeletedFiles() {
	deletions := make(chan os.Signal, 1)
	signal.Notify(deletions, syscall.SIGIO)
	go func() {
		for range deletions {
			time.Sleep(restoreDelay)
			d.mu.Lock()
			d.restoreFiles()
			d.mu.Unlock()
		}
	}()
}

func (d *Desktop) restoreFiles() {
	if d.env == nil || d.folder.Restore() != nil {
		return
	}
	d.folder.SignalDeletion()
	if missing(d.env["XAUTHORITY"]) {
		_, _ = d.server.Admit(d.folder)
	}
	if runtime := d.env[session.RuntimeDir]; os.Mkdir(runtime, 0o700) == nil {
		session.LinkShared(runtime)
	}
}
