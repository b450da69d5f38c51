//go:build linux

package e2e

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

// userSession gives the rig's user a runtime folder with a session bus in it, and returns the folder.
func userSession(t *testing.T, r *rig.Rig) string {
	t.Helper()
	dir := filepath.Join(r.Dir, "runtime")
	rig.Check(t, os.Mkdir(dir, 0o700))
	r.Setenv("XDG_RUNTIME_DIR", dir)
	bus := r.Start("dbus-daemon", "--session", "--nofork", "--print-address", "--address=unix:path="+filepath.Join(dir, "bus"))
	r.Setenv("DBUS_SESSION_BUS_ADDRESS", bus.Line())
	return dir
}

func TestALeaseHasItsOwnKeyring(t *testing.T) {
	r := newRig(t, "Xvfb", "dbus-daemon", "dbus-send", "gnome-keyring-daemon", "secret-tool")
	dir := userSession(t, r)
	r.Setenv("GNOME_KEYRING_CONTROL", filepath.Join(dir, "keyring"))
	keyring := r.Start("gnome-keyring-daemon", "--foreground", "--unlock", "--components=secrets")
	fmt.Fprint(keyring.Stdin, "password")
	rig.Check(t, keyring.Stdin.Close())
	const awaitKeyring = `until dbus-send --print-reply --dest=org.freedesktop.DBus / org.freedesktop.DBus.GetNameOwner string:org.freedesktop.secrets >/dev/null 2>&1
		do sleep 0.05; done
		`
	r.Must("sh", "-ec", awaitKeyring+"printf mine | secret-tool store --label=x owner user")

	// If the keyring finds nothing, secret-tool exits with 1 and no message. If the keyring never answers, it prints a
	// message.
	rig.Equal(t, "the errors of a lookup", r.Exits(1, "offstage", "run", "--", "secret-tool", "lookup", "a", "b").Stderr, "")
	rig.Equal(t, "what a lease with a private home finds", r.Must("offstage", "run", "--private-home", "--", "sh", "-ec", `
		printf other | gnome-keyring-daemon --unlock --components=secrets >/dev/null
		`+awaitKeyring+`printf leased | secret-tool store --label=x owner lease
		secret-tool lookup owner user || secret-tool lookup owner lease`), "leased")
	r.Exits(1, "secret-tool", "lookup", "owner", "lease")
	rig.Equal(t, "what --host-bus finds", r.Must("offstage", "run", "--host-bus", "--", "secret-tool", "lookup", "owner", "user"), "mine")
}

func TestALeaseSharesOnlyWhatBelongsToNoDesktop(t *testing.T) {
	r := start(newRig(t, "Xvfb", "dbus-daemon")) // this broker does not know of the session
	dir := userSession(t, r)
	for _, name := range []string{"docker.sock", "podman/podman.sock", "pulse/native", "dconf/user", "at-spi/bus", "wayland-0"} {
		r.Write(filepath.Join(dir, name), name+"\n")
	}
	r.Setenv("SESSION_MANAGER", "local/user")
	r.Setenv("AT_SPI_BUS_ADDRESS", "unix:path=user")
	r.Setenv("SSH_AUTH_SOCK", "/agent")
	const look = `cd $XDG_RUNTIME_DIR; echo *; cat docker.sock podman/podman.sock pulse/native
		echo ${SESSION_MANAGER-unset} ${AT_SPI_BUS_ADDRESS-unset} $SSH_AUTH_SOCK`
	const sockets = "\ndocker.sock\npodman/podman.sock\npulse/native\n"
	rig.Equal(t, "what a lease sees", r.Must("offstage", "run", "--", "sh", "-ec", look),
		"bus dbus-1 docker.sock podman pulse"+sockets+"unset unset /agent")
	rig.Equal(t, "what --host-bus sees", r.Must("offstage", "run", "--host-bus", "--", "sh", "-ec", look),
		"at-spi bus dbus-1 dconf docker.sock podman pulse wayland-0"+sockets+"local/user unix:path=user /agent")
	r.StopBroker()
	rig.Equal(t, "the user's file once the links have gone", r.Read(filepath.Join(dir, "podman/podman.sock")), "podman/podman.sock\n")
}

func TestServicesOnALeasesBusGetTheCallersVariables(t *testing.T) {
	r := start(newRig(t, "Xvfb", "dbus-daemon", "dconf"))
	r.Setenv("XDG_CONFIG_HOME", filepath.Join(r.Dir, "config"))
	r.Setenv("NOT_UTF8", "\xff")
	result := r.Exits(0, "offstage", "run", "--", "sh", "-ec", "dconf write /test/key 7; dconf read /test/key")
	rig.Equal(t, "the value that dconf's service stored, and any errors", result.Stdout+result.Stderr, "7\n")
}

func TestTheBusHasAPathHoweverLongTheHome(t *testing.T) {
	r := newRig(t, "Xvfb", "dbus-daemon")
	r.Setenv("OFFSTAGE_HOME", filepath.Join(r.Home, strings.Repeat("long", 40)))
	defer r.Must("offstage", "stop")
	run := r.Start("offstage", "run", "--", "fixture", "linger", "DBUS_SESSION_BUS_ADDRESS")
	run.Line()
	conn, err := net.Dial("unix", rig.Match(t, run.Line(), `^unix:path=([^,]+)`)[1])
	rig.Check(t, err)
	rig.Check(t, conn.Close())
}

// snapd copies a cookie into a snap only if its path is under /tmp and has no links.
func TestTheCookieIsInTmpAndNeverStaysThere(t *testing.T) {
	r := newRig(t, "Xvfb")
	r.Broker("--max", 1)
	begin := func(args ...any) (run *rig.Process, shim int, folder string) {
		run = r.Start("offstage", append(args, "fixture", "linger", "DISPLAY", "XAUTHORITY")...)
		run.Line()
		shim = number(t, statusOf(server(t, r, run.Line()), "PPid"))
		cookie := run.Line()
		resolved, err := filepath.EvalSymlinks(cookie)
		rig.Check(t, err)
		rig.Equal(t, "the cookie's path without links", resolved, cookie)
		return run, shim, rig.Match(t, cookie, `^(/tmp/[^/]+)/Xauthority$`)[1]
	}
	awaitRemoved := func(folder, after string) {
		rig.Await(t, "the cookie's folder to go after "+after, func() bool { return !exists(folder) })
	}
	for _, args := range [][]any{{"run", "--"}, {"xvfb-run", "-a", "-n", ownNumber(r)}} {
		run, _, folder := begin(args...)
		run.Kill()
		awaitRemoved(folder, "run was killed")

		run, shim, folder := begin(args...)
		rig.Kill(shim)
		awaitRemoved(folder, "the server's shim was killed")
		run.Kill()
	}

	r.AwaitLeases(0)
	grant, _ := r.Lease(protocol.LeaseRequest{})
	shim := number(t, statusOf(server(t, r, grant.Env["DISPLAY"]), "PPid"))
	r.KillBroker()
	rig.Kill(shim)
	rig.AwaitGone(t, shim)
	r.Broker()
	awaitRemoved(filepath.Dir(grant.Env["XAUTHORITY"]), "the broker was killed too")
}

// gvfs mounts the user's files in the runtime folder. A bind mount stands in for it here.
func TestAScrubDeletesNothingThroughAMount(t *testing.T) {
	r := newRig(t, "Xvfb", "mount")
	apart := unshare(t, r, "--mount")
	r.Write("documents/thesis", "years of work")
	r.Must("unshare", apart, "sh", "-ec", `
		offstaged start --max 1
		trap 'offstage stop' EXIT
		used=$(offstage run -- sh -ec 'mkdir $XDG_RUNTIME_DIR/gvfs; mount --bind documents $XDG_RUNTIME_DIR/gvfs; echo $XDG_RUNTIME_DIR')
		offstage run -- test ! -e $used`)
	rig.Equal(t, "the mounted file", r.Read("documents/thesis"), "years of work")
}

func TestAnXServerThatExitsInsteadOfResetting(t *testing.T) {
	r := newRig(t, "Xvfb", "xprop", "python3")
	// Like XLibre's Xvfb, this wrapper exits on SIGHUP.
	r.Broker("--max", 1, "--xvfb-path", r.Write("xlibre", `#!/usr/bin/env python3
import os, signal, subprocess, sys
signal.signal(signal.SIGUSR1, lambda *_: os.kill(os.getppid(), signal.SIGUSR1))
for ending in signal.SIGHUP, signal.SIGTERM:
    signal.signal(ending, lambda *_: server.terminate())
server = subprocess.Popen(["sh", "-c", 'trap "" USR1; exec Xvfb "$@"', "sh", *sys.argv[1:]])
sys.exit(server.wait())
`))
	shims := map[string]bool{}
	for range 3 {
		n := startTenant(t, r)
		shims[fmt.Sprint(matching(r, `__shim desktop`))] = true
		rig.Match(t, r.Must("offstage", "exec", n.lease, "--", "xprop", "-root", "MARK"), `not found|no such atom`)
		r.Must("offstage", "exec", n.lease, "--", "xprop", "-root", "-format", "MARK", "8s", "-set", "MARK", "used")
		n.finish()
		rig.Equal(t, "what run said", strings.Contains(n.Stderr(), "died"), false)
	}
	rig.Equal(t, "the number of shims that the desktop has had", len(shims), 1)
}
