//go:build linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

// useXDG makes a rig keep its files where a desktop login does, and returns XDG_RUNTIME_DIR.
func useXDG(t *testing.T, r *rig.Rig) string {
	dir := filepath.Join(r.Dir, "user", "1000")
	rig.Check(t, os.MkdirAll(dir, 0o700))
	r.Unsetenv("OFFSTAGE_HOME")
	r.Setenv("XDG_RUNTIME_DIR", dir)
	r.Home = filepath.Join(r.Getenv("HOME"), ".local/state/offstage")
	r.Pipe = filepath.Join(dir, "offstage", "offstage.sock")
	return dir
}

func brokers(r *rig.Rig) []int { return matching(r, `offstaged --serve`) }

// checkSecondLeaseIsSeparate takes a second lease through the command line, and checks that it shares nothing with the first.
func checkSecondLeaseIsSeparate(t *testing.T, r *rig.Rig, first tenant) {
	t.Helper()
	second := startTenant(t, r, "--no-desktop", "--port", "PORT")
	if second.slot == first.slot || second.env["PORT"] == first.env["PORT"] || second.lease <= first.lease {
		t.Fatalf("the second lease has %v, and the first has %v", second.env, first.env)
	}
	second.finish()
}

func TestABrokerKeepsItsStateWhateverIsDeleted(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{
		"socket":             `rm "$XDG_RUNTIME_DIR"/offstage/offstage.sock`,
		"lock":               `rm "$XDG_RUNTIME_DIR"/offstage/offstage.sock.lock`,
		"settings":           `rm "$XDG_RUNTIME_DIR"/offstage/settings.json`,
		"runtime remade":     `rm -r "$XDG_RUNTIME_DIR" && mkdir -p "$XDG_RUNTIME_DIR"`,
		"runtime gone":       `rm -r "$XDG_RUNTIME_DIR"`,
		"database":           `rm ~/.local/state/offstage/state.db`,
		"write-ahead log":    `rm ~/.local/state/offstage/state.db-wal`,
		"token and log":      `cd ~/.local/state/offstage && rm token offstage.log`,
		"state":              `rm -r ~/.local/state/offstage`,
		"command came first": `rm -r ~/.local "$XDG_RUNTIME_DIR" && mkdir -p ~/.local/state/offstage/run`,
		"state renamed":      `mv ~/.local/state/offstage ~/old`,
		"home and runtime":   `rm -r ~/.local "$XDG_RUNTIME_DIR"`,
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			useXDG(t, r)
			pid := r.Broker("--max", 3)
			token := r.Read(filepath.Join(r.Home, "token"))
			first := startTenant(t, r, "--no-desktop", "--port", "PORT")
			r.Must("sh", "-c", script)
			checkSecondLeaseIsSeparate(t, r, first)
			rig.Equal(t, "the brokers", brokers(r), []int{pid})
			rig.Await(t, "the files to be restored", func() bool {
				return exists(r.Pipe+".lock") && exists(filepath.Join(filepath.Dir(r.Pipe), "settings.json")) && exists(first.env["OFFSTAGE_DIR"]) &&
					exists(filepath.Join(r.Home, "state.db")) && exists(filepath.Join(r.Home, "state.db-wal")) &&
					r.Read(filepath.Join(r.Home, "token")) == token && r.Log() != ""
			})

			rig.Await(t, "the repair to finish", func() bool { return strings.Contains(r.Log(), "restored what was deleted") })
			rig.Kill(pid)
			status := r.AwaitStatus("the next broker", func(s protocol.Status) bool { return s.Broker.PID != pid })
			rig.Equal(t, "the slots after a crash", status.Broker.Max, 3)
			rig.Equal(t, "the problems", status.Broker.Problems, nil)
			checkSecondLeaseIsSeparate(t, r, first)
			r.Must("sh", "-c", script+"; offstage stop")
			first.Exits(125)
			rig.AwaitGone(t, status.Broker.PID)
		})
	}
}

func TestTheNextLoginFindsTheBrokerFromAnotherRuntimeFolder(t *testing.T) {
	r := newRig(t, "Xvfb", "xdpyinfo")
	old := useXDG(t, r)
	first := startTenant(t, r, "--no-desktop", "--port", "PORT")
	pid := r.Status().Broker.PID
	// Replace the parent folder with a file, so that the broker cannot recreate the old folder. That is also the case
	// in /run/user.
	r.Must("sh", "-c", `rm -r "$0" && touch "$0" && mkdir next`, filepath.Dir(old))
	r.Setenv("XDG_RUNTIME_DIR", filepath.Join(r.Dir, "next"))
	r.Pipe = filepath.Join(r.Home, "run", "offstage.sock")
	checkSecondLeaseIsSeparate(t, r, first)
	rig.Equal(t, "the brokers", brokers(r), []int{pid})
	// This is how a client starts a broker if it chose its socket just before the running broker moved.
	late := filepath.Join(r.Dir, "next", "offstage", "offstage.sock")
	rig.Check(t, os.RemoveAll(filepath.Dir(late)))
	r.Must("offstaged", "start", "--resume", "--pipe", late)
	rig.Equal(t, "the brokers after a late start", brokers(r), []int{pid})
	r.Must("offstage", "run", "--", "xdpyinfo")
	r.Unsetenv("XDG_RUNTIME_DIR") // as in a cron job
	checkSecondLeaseIsSeparate(t, r, first)
	first.finish()
}

// The broker is frozen, so it cannot restore its locks, and only its mark keeps the newcomer out.
func TestNoSecondBrokerStartsFromAnotherNetworkNamespace(t *testing.T) {
	slow(t)
	r := newRig(t, "unshare")
	flags := []string{"--net"}
	if os.Geteuid() != 0 {
		flags = unshare(t, r, "--net")
	}
	pid := r.Broker()
	first := startTenant(t, r, "--no-desktop", "--port", "PORT")
	rig.Freeze(t, pid)
	rig.Check(t, os.RemoveAll(r.Home))
	result := r.Run("unshare", flags, "offstaged", "start")
	rig.Check(t, syscall.Kill(pid, syscall.SIGCONT))
	rig.Match(t, result.Stderr, fmt.Sprintf(`\(pid %d\) has not answered`, pid))
	checkSecondLeaseIsSeparate(t, r, first)
	rig.Equal(t, "the brokers", brokers(r), []int{pid})
	first.finish()
}

func TestALoginSurvivesALogoutAndACrash(t *testing.T) {
	slow(t)
	r := newRig(t, "chromium", "node")
	dir := useXDG(t, r)
	pid := r.Broker("--browser-arg", "--disable-background-networking", "--spares", 0)
	holder := r.Start("offstage", "run", "--profile", "work", "--headless", "--", "fixture", "linger", "OFFSTAGE_CDP_URL")
	holder.Number()
	endpoint := holder.Line()
	r.LogIn(endpoint, "ada")
	r.Must("sh", "-c", `rm -r "$0" && mkdir -p "$0"`, dir)
	rig.Match(t, r.Run("offstage", "run", "--profile", "work", "--headless", "--no-wait", "--", "true").Stderr, `work`)
	rig.Equal(t, "the brokers", brokers(r), []int{pid})
	rig.Equal(t, "the login", r.User(endpoint), "ada")
	r.KillBroker()
	r.AwaitStatus("the lease to be adopted", func(s protocol.Status) bool { return len(s.BrowserLeases) == 1 })
	rig.Equal(t, "the login after a crash", r.User(endpoint), "ada")
	_ = holder.Stdin.Close()
	holder.Exits(0)
}

func TestADeletedHomeStaysDeletedOnceThereIsNothingToKeep(t *testing.T) {
	t.Parallel()
	t.Run("idle", func(t *testing.T) {
		r := newRig(t)
		pid := r.Broker()
		rig.Await(t, "the log to fall quiet", func() bool { return os.RemoveAll(r.Home) == nil })
		rig.AwaitGone(t, pid)
		rig.Equal(t, "whether the home exists", exists(r.Home), false)
	})
	t.Run("with a lease", func(t *testing.T) {
		r := newRig(t)
		pid := r.Broker()
		n := startTenant(t, r, "--no-desktop")
		rig.Check(t, os.RemoveAll(r.Home))
		rig.Await(t, "the socket to come back unasked", func() bool { return exists(r.Pipe) })
		n.finish()
		rig.AwaitGone(t, pid)
		rig.Equal(t, "whether the home exists", exists(r.Home), false)
	})
}
