//go:build linux

package x11

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/offstage-dev/offstage/internal/hint"
	"github.com/offstage-dev/offstage/internal/proc"
)

// startSession makes what one lease alone may use: its copy of the cookie, and a bus.
func (d *Desktop) startSession() (map[string]string, error) {
	// A new name each time, or the last tenant would read the new cookie from its old XAUTHORITY.
	_ = os.Remove(d.authFile())
	d.sessions++
	env, err := d.server.Admit(d.authFile())
	if err != nil {
		return nil, err
	}
	bus, err := d.startBus(env)
	env["DBUS_SESSION_BUS_ADDRESS"] = bus
	return env, err
}

func (d *Desktop) authFile() string { return filepath.Join(d.dir, fmt.Sprintf("%d.auth", d.sessions)) }

func (d *Desktop) startBus(env map[string]string) (address string, err error) {
	daemon, err := exec.LookPath("dbus-daemon")
	if err != nil {
		return "disabled:", nil //nolint:nilerr // most programs do without a bus, so long as they don't find the user's
	}
	said, say, err := os.Pipe()
	if err != nil {
		return "", err
	}
	defer said.Close()
	// Abstract, as a path in our folder could be too long for a socket. The bus admits this user alone.
	bus, output, err := d.tree.StartLogged(proc.Command{
		Path: daemon, Env: proc.Environ(env), Tethered: true,
		Args: []string{daemon, "--session", "--nofork", "--nopidfile", "--print-address=3", "--address=unix:abstract=offstage/bus/" + rand.Text()},
	}, say)
	_ = say.Close()
	if err != nil {
		return "", err
	}
	if address, err = bufio.NewReader(said).ReadString('\n'); err != nil {
		return "", output.Explain(fmt.Sprintf("the session bus exited with status %d", bus.Wait()))
	}
	return strings.TrimSpace(address), nil
}

func (d *Desktop) startWM(env map[string]string) error {
	openbox, err := hint.Find("openbox")
	if err != nil {
		return fmt.Errorf("a window manager was asked for, but %w", err)
	}
	v, err := connect(context.Background(), d.server)
	if err != nil {
		return err
	}
	defer v.close()
	wm, output, err := d.tree.StartLogged(proc.Command{
		Path: openbox, Args: []string{openbox, "--sm-disable"}, Tethered: true,
		// The same for every user, whatever their own Openbox is like.
		Env: proc.Environ(env, map[string]string{"XDG_CONFIG_HOME": d.dir, "XDG_CACHE_HOME": d.dir}),
	})
	if err != nil {
		return err
	}
	// It may have met the first window as it started. The second shows that it handles new ones.
	for range 2 {
		if err := v.awaitManaged(wm.Done()); errors.Is(err, errWMEnded) {
			return output.Explain(fmt.Sprintf("the window manager exited with status %d", wm.Wait()))
		} else if err != nil {
			return err
		}
	}
	return nil
}
