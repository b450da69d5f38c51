//go:build linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
)

func TestAPrivateHomeIsEmptyAndSharedWithExec(t *testing.T) {
	r := newRig(t)
	r.Setenv("XDG_CONFIG_HOME", r.Dir)
	n := startTenant(t, r, "--no-desktop", "--private-home")
	rig.Equal(t, "the folders, and what is in them", r.Must("offstage", "exec", n.lease, "--", "sh", "-ec",
		`find "$HOME" "$XDG_CONFIG_HOME" "$XDG_DATA_HOME" "$XDG_STATE_HOME" "$XDG_CACHE_HOME"`),
		strings.ReplaceAll("@/home\n@/config\n@/data\n@/state\n@/cache", "@", n.env["OFFSTAGE_DIR"]))
	n.finish()
	rig.Await(t, "the home to be erased", func() bool { return !exists(n.env["OFFSTAGE_DIR"]) })
}

func TestTwoChromiumsWithPrivateHomes(t *testing.T) {
	slow(t)
	r := newRig(t, "Xvfb", "xdotool", "chromium")
	flags := []string{
		"--no-first-run", "--disable-gpu", "--password-store=basic", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND",
	}
	if os.Geteuid() == 0 {
		flags = append(flags, "--no-sandbox")
	}
	for _, title := range []string{"first page", "second page"} {
		lease := r.Must("offstage", "run", "--detach", "--private-home", "--", "chromium", flags, "data:text/html,<title>"+title+"</title>")
		findWindow(t, r, lease, "^"+title)
	}
	rig.Equal(t, "whether the user has a profile", exists(filepath.Join(r.Getenv("HOME"), ".config", "chromium")), false)
}

func TestANestedOffstageUsesTheUsersBrokerAndFolders(t *testing.T) {
	r := newRig(t, "Xvfb")
	r.Unsetenv("OFFSTAGE_HOME")
	runtime := filepath.Join(r.Dir, "runtime")
	rig.Check(t, os.Mkdir(runtime, 0o700))
	r.Setenv("XDG_RUNTIME_DIR", runtime)
	defer r.Run("offstage", "stop")
	pipe := r.Must("offstaged", "pipe")
	private := []string{"offstage", "run", "--private-home", "--"}
	rig.Equal(t, "the pipe inside two leases", r.Must("env", private, private, "offstaged", "pipe"), pipe)
	rig.Match(t, r.Must("env", private, "offstage", "ps"), `offstage ps`)

	// A command that changes its own home gets a separate broker.
	rig.Match(t, r.Must("env", private, "env", "XDG_STATE_HOME="+r.Dir, "XDG_RUNTIME_DIR="+r.Home, "offstaged", "pipe"), "^"+r.Home)

	// A detached lease has no run to restart the broker, so the command restarts it.
	r.Must("offstage", "run", "--detach", "--private-home", "--", "sh", "-c", "offstaged restart >restarted; exec sleep 1000")
	rig.Await(t, "the restart", func() bool { return strings.HasSuffix(r.Read("restarted"), "\n") })
	pid := rig.Match(t, r.Read("restarted"), `running at `+pipe+`, pid (\d+)`)[1]
	variables := "\x00" + r.Read(fmt.Sprintf("/proc/%s/environ", pid))
	rig.Match(t, variables, "\x00HOME="+r.Getenv("HOME")+"\x00")
	rig.Match(t, variables, "\x00XDG_RUNTIME_DIR="+runtime+"\x00")
	rig.Equal(t, "whether the broker has the lease's XDG folders", strings.Contains(variables, "XDG_STATE_HOME="), false)
}
