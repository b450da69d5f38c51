//go:build linux

package upgrade

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

// machine is a rig on which the release is installed, in a folder that comes first on PATH.
type machine struct {
	*rig.Rig
	t       *testing.T
	release string
	// oldCLI is the released offstage. It stays when the broker beside it is upgraded.
	oldCLI, broker string
}

func newMachine(t *testing.T) *machine {
	t.Helper()
	if testing.Short() {
		t.Skip("slow")
	}
	t.Parallel()
	for _, program := range []string{"Xvfb", "xprop", "dbus-daemon", "openbox", "chromium", "node"} {
		rig.Need(t, program)
	}
	m := &machine{release: released(t), Rig: rig.New(t), t: t}
	m.oldCLI = m.install("offstage", filepath.Join(m.release, "offstage"))
	m.broker = m.install("offstaged", filepath.Join(m.release, "offstaged"))
	m.Setenv("PATH", filepath.Dir(m.broker)+":"+m.Getenv("PATH"))
	m.Write(filepath.Join(m.Home, "config.toml"), "spares = 0\nbrowser-arg = ['--disable-background-networking']\n")
	return m
}

// install replaces a program by renaming, as a package manager does.
func (m *machine) install(name, from string) string {
	path := filepath.Join(m.Dir, "bin", name)
	rig.Check(m.t, os.Rename(m.Write(path+".new", m.Read(from)), path))
	return path
}

// brokerIs checks which program the running broker is.
func (m *machine) brokerIs(program string) {
	m.t.Helper()
	if running := fmt.Sprintf("/proc/%d/exe", m.Status().Broker.PID); m.Read(running) != m.Read(program) {
		m.t.Fatalf("the broker is not %s", program)
	}
}

// pids lists the rig's processes whose command line matches a regular expression.
func (m *machine) pids(pattern string) (pids []int) {
	re := regexp.MustCompile(pattern)
	for pid, command := range m.Processes() {
		if re.MatchString(command) {
			pids = append(pids, pid)
		}
	}
	slices.Sort(pids)
	return pids
}

// holder is a run whose command goes on until finish is called.
type holder struct {
	*rig.Process
	lease, display, cdpURL string
}

func (m *machine) hold(cli string, flags ...string) holder {
	m.t.Helper()
	p := m.Start(cli, "run", flags, "--", "fixture", "linger", "OFFSTAGE_LEASE", "DISPLAY", "OFFSTAGE_CDP_URL")
	p.Line()
	return holder{Process: p, lease: p.Line(), display: p.Line(), cdpURL: p.Line()}
}

func (h holder) finish() {
	_ = h.Stdin.Close()
	h.Exits(0)
}

const (
	setProperty = "xprop -root -format MINE 8s -set MINE kept"
	getProperty = "xprop -root MINE"
	// parts matches the X servers and the shims of desktops and browsers.
	parts = `^\S*Xvfb |__shim (desktop|browser)`
)

func TestTheNewBrokerAdoptsWhatTheReleasedOneStarted(t *testing.T) {
	m := newMachine(t)
	desktop := m.hold(m.oldCLI)
	m.Must(m.oldCLI, "exec", desktop.lease, "--", strings.Fields(setProperty))
	detached := m.Must(m.oldCLI, "run", "--detach", "--no-desktop", "--port", "PORT", "--", "fixture", "sleep")
	browser := m.hold(m.oldCLI, "--profile", "work")
	m.LogIn(browser.cdpURL, "ada")
	m.brokerIs(filepath.Join(m.release, "offstaged"))
	before, running, sleeper := m.Status(), m.pids(parts), m.pids(`^\S*fixture sleep`)
	rig.Equal(t, "the number of X servers and shims", len(running), 5)
	rig.Equal(t, "the number of detached commands", len(sleeper), 1)

	m.install("offstaged", rig.Program("offstaged"))
	m.Must("offstage", "restart")
	m.brokerIs(rig.Program("offstaged"))
	after := m.Status()
	rig.Equal(t, "the leases", describe(after), describe(before))
	rig.Equal(t, "the X servers and shims", m.pids(parts), running)
	rig.Equal(t, "the login, at the URL from before", m.User(browser.cdpURL), "ada")
	address, _, _ := strings.Cut(browser.cdpURL, "/cdp/")
	rig.Equal(t, "the login, at the cdp_addr from before", m.User(address), "ada")
	for _, cli := range []string{m.oldCLI, "offstage"} {
		rig.Match(t, m.Must(cli, "exec", desktop.lease, "--", strings.Fields(getProperty)), `kept`)
		rig.Match(t, m.Must(cli, "ps"), `(?s)fixture.*work`)
		m.Must(cli, "screenshot", desktop.lease, "-o", "desktop.png")
	}

	// The release's shims scrub their desktops, and serve the next holders.
	desktop.finish()
	browser.finish()
	for _, cli := range []string{"offstage", m.oldCLI} {
		m.AwaitSlot(1, protocol.SlotFree)
		next := m.hold(cli, "--wm")
		rig.Equal(t, "the next lease's display", next.display, desktop.display)
		rig.Match(t, m.Must(cli, "exec", next.lease, "--", strings.Fields(getProperty)), `no such atom|not found`)
		m.Must(cli, "exec", next.lease, "--", strings.Fields(setProperty))
		next.finish()

		next = m.hold(cli, "--profile", "work")
		rig.Equal(t, "the next holder's login", m.User(next.cdpURL), "ada")
		rig.Equal(t, "the next holder's browser", m.Status().Surfaces[0].Surface, before.Surfaces[0].Surface)
		next.finish()
	}
	for _, pid := range running {
		rig.Equal(t, fmt.Sprintf("whether the released process %d runs", pid), rig.Alive(pid), true)
	}

	m.Must("tar", "-xf", filepath.Join(m.release, "source.tar"), "clients/node")
	rig.Equal(t, "what the released Node client got", m.Must("node", m.Write("client.mjs", nodeClient)), "true true ws")

	m.Must("offstage", "end", detached)
	rig.AwaitGone(t, sleeper...)
	m.Must(m.oldCLI, "stop")
	rig.AwaitGone(t, running...)
}

const nodeClient = `
import { leaseBrowser, leaseSlot } from "./clients/node/lib/index.js";
const slot = await leaseSlot({ port: true });
const profile = await leaseBrowser({ profile: "work" });
const version = await (await fetch(profile.browser.cdp_url + "/json/version")).json();
console.log(slot.port > 0, slot.env.DISPLAY.startsWith(":"), version.webSocketDebuggerUrl.slice(0, 2));
await slot.release();
await profile.release();
`

// describe lists what an upgrade must not change about the leases.
func describe(s protocol.Status) (leases []string) {
	for _, l := range slices.Concat(s.Leases, s.BrowserLeases) {
		leases = append(leases, fmt.Sprintln(l.Lease, l.Slot, l.Display, l.Ports, l.Holds, l.Profile, l.Surface))
	}
	return leases
}

func TestTheNewCommandWorksWithTheReleasedBroker(t *testing.T) {
	m := newMachine(t)
	// The new command starts the released broker, which must accept the arguments that it is given.
	cli := m.install("offstage", rig.Program("offstage"))
	desktop := m.hold(cli, "--port", "PORT")
	m.brokerIs(filepath.Join(m.release, "offstaged"))
	m.Must(cli, "exec", desktop.lease, "--", strings.Fields(setProperty))
	m.Must(cli, "doctor")

	// A preference that comes only from the caller's environment must not cause the request to be refused.
	m.Setenv("TZ", "Asia/Tokyo")
	browser := m.hold(cli, "--profile", "work", "--headless")
	m.LogIn(browser.cdpURL, "ada")
	detached := m.Must(cli, "run", "--detach", "--no-desktop", "--", "fixture", "sleep")

	m.Must(cli, "restart")
	rig.Match(t, m.Must(cli, "exec", desktop.lease, "--", strings.Fields(getProperty)), `kept`)
	rig.Equal(t, "the login", m.User(browser.cdpURL), "ada")
	m.Must(cli, "end", detached)
	desktop.finish()
	browser.finish()
	m.AwaitLeases(0)
	m.Must(cli, "stop")
}

func TestNoSecondBrokerStartsBesideAReleasedOneThatHasLostItsSocket(t *testing.T) {
	m := newMachine(t)
	h := m.hold(m.oldCLI, "--no-desktop")
	old := m.Status().Broker.PID
	m.Must("sh", "-c", `rm "$0" "$0.lock"`, m.Pipe)
	rig.Check(t, os.Remove(m.broker)) // today's broker is next on PATH
	rig.Match(t, m.Exits(125, "offstage", "run", "--no-desktop", "--", "true").Stderr, fmt.Sprintf(`earlier version, process %[1]d.*kill %[1]d`, old))
	rig.Equal(t, "the brokers", m.pids(`offstaged --serve`), []int{old})
	h.finish()
	m.Must("kill", old)
	rig.AwaitGone(t, old)
	m.Must("offstage", "run", "--no-desktop", "--", "true")
}

func TestTheReleasedDropInStaysInTheUsersSession(t *testing.T) {
	m := newMachine(t)
	m.install("offstaged", rig.Program("offstaged"))
	m.Setenv("XDG_RUNTIME_DIR", m.Dir)
	m.Setenv("SESSION_MANAGER", "mine")
	seen := m.Must(m.oldCLI, "xvfb-run", "-a", "fixture", "env", "XDG_RUNTIME_DIR", "SESSION_MANAGER")
	rig.Equal(t, "the session's variables", seen, m.Dir+"\nmine")
}
