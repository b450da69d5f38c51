//go:build linux

package parity

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
)

// debianXvfbRun is the stock way to run a program on a private display.
const debianXvfbRun = "/usr/bin/xvfb-run"

// desktopWays are the command lines that give a command a display.
type desktopWays struct{ stock, dropIn, ownServer, run []string }

// newDesktopRig makes a parallel test's rig, with the scenarios in its working folder.
func newDesktopRig(t *testing.T, needs ...string) (*rig.Rig, desktopWays) {
	t.Helper()
	t.Parallel()
	for _, program := range append(needs, debianXvfbRun, "xauth") {
		rig.Need(t, program)
	}
	r := rig.New(t)
	rig.Check(t, os.CopyFS(r.Dir, os.DirFS(filepath.Join("testdata", "desktop"))))
	// xvfb-run's own search for a free display races with other tests, so derive the number from the rig's ports.
	number := fmt.Sprint(r.FirstPort - 6000)
	return r, desktopWays{
		stock:     []string{debianXvfbRun, "-a", "-n", number},
		dropIn:    []string{"offstage", "xvfb-run", "-a"},
		ownServer: []string{"offstage", "xvfb-run", "-a", "-n", number},
		run:       []string{"offstage", "run"},
	}
}

// onDisplay runs a shell script on a display. It keeps a client connected meanwhile, because xvfb-run's server resets
// whenever its last client leaves, and refuses connections during the reset.
func onDisplay(t *testing.T, r *rig.Rig, way []string, script string) observations {
	t.Helper()
	return parse(t, r.Must("env", way, "sh", "-ec", `
		rm -f connected; xprop -root -spy _XKB_RULES_NAMES >connected 2>/dev/null &
		until test -s connected; do sleep 0.01; done
		`+script))
}

func TestADesktopsCommandInheritsTheSame(t *testing.T) {
	r, ways := newDesktopRig(t, "dbus-daemon")
	r.Broker()
	r.Write("seven", "open")
	r.Setenv("QT_QPA_PLATFORM", "offscreen")
	r.Setenv("SDL_VIDEODRIVER", "dummy")
	r.Setenv("GDK_BACKEND", "broadway")
	r.Setenv("XDG_SESSION_TYPE", "tty")
	r.Setenv("http_proxy", "http://proxy.invalid")
	observe := func(way []string) observations {
		const caller = `umask 027; ulimit -S -n 300; trap '' HUP; echo typed | nice -n 3 "$@" sh process.sh '' 'a b' -a 7<seven`
		result := r.Exits(42, "sh", "-c", caller, "sh", way)
		seen := parse(t, result.Stdout)
		seen["all of the error output"] = result.Stderr
		return seen
	}
	stock := observe(ways.stock)
	expect(t, stock, observations{"variable QT_QPA_PLATFORM": "[offscreen]", "input": "typed", "file 7": "open", "umask": "0027"})
	compare(t, stock, observe(ways.dropIn), nil)
	compare(t, stock, observe(ways.ownServer), nil)
	compare(t, stock, observe(ways.run), differences{
		"variable DBUS_SESSION_BUS_ADDRESS": "its own session bus and runtime folder",
		"variable XDG_RUNTIME_DIR":          "its own session bus and runtime folder",
	})
}

func TestADesktopsServerOffersTheSame(t *testing.T) {
	r, ways := newDesktopRig(t, "xdpyinfo", "xrandr", "setxkbmap", "xdotool", "xclip")
	r.Broker("--max", 1)
	stock := onDisplay(t, r, ways.stock, ". ./server.sh")
	expect(t, stock, observations{"GLX": "1", "clipboard": "héllo", "without the cookie": "refused", "depth of root window": "24 planes"})
	for _, way := range [][]string{ways.dropIn, ways.run, ways.ownServer} { // the second gets a scrubbed desktop
		compare(t, stock, onDisplay(t, r, way, ". ./server.sh"), nil)
	}

	small := []string{"-s", "-screen 0 800x600x16"}
	stock = onDisplay(t, r, slices.Concat(ways.stock, small), ". ./server.sh")
	expect(t, stock, observations{"depth of root window": "16 planes"})
	compare(t, stock, onDisplay(t, r, slices.Concat(ways.dropIn, small), ". ./server.sh"), nil)
	compare(t, stock, onDisplay(t, r, append(ways.run, "--screen", "800x600x16"), ". ./server.sh"), nil)
}

func TestGTKQtAndJavaProgramsBehaveTheSame(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	r, ways := newDesktopRig(t, "zenity", "xdotool", "java", "/usr/bin/python3")
	r.Setenv("NO_AT_BRIDGE", "1") // otherwise GTK starts a bus that xvfb-run leaves running
	r.Setenv("DBUS_SESSION_BUS_ADDRESS", "disabled:")
	const programs = `. ./gtk.sh; /usr/bin/python3 qt.py; java -XX:TieredStopAtLevel=1 -XX:-UsePerfData -Duser.home="$HOME" Swing.java`
	stock := onDisplay(t, r, ways.stock, programs)
	expect(t, stock, observations{"GTK text": "Hello, GTK!", "Qt text": "Hello, Qt!", "Java button": "clicked", "Java clipboard": "Hello, Java!"})
	compare(t, stock, onDisplay(t, r, ways.dropIn, programs), nil)
	compare(t, stock, onDisplay(t, r, ways.run, programs), nil)
}

func TestQtStaysOffscreenOnAWaylandUsersDesktop(t *testing.T) {
	r, ways := newDesktopRig(t, "/usr/bin/python3")
	r.Setenv("WAYLAND_DISPLAY", "nowhere")
	r.Setenv("QT_QPA_PLATFORM", "offscreen")
	stock := onDisplay(t, r, ways.stock, "/usr/bin/python3 qt.py")
	expect(t, stock, observations{"Qt platform": "offscreen"})
	lease := r.Must("offstage", "run", "--detach", "--", "sleep", 1000)
	for _, way := range [][]string{ways.dropIn, ways.run, {"offstage", "exec", lease, "--"}} {
		compare(t, stock, onDisplay(t, r, way, "/usr/bin/python3 qt.py"), nil)
	}
}

func TestADesktopNeedsNoHome(t *testing.T) {
	r, ways := newDesktopRig(t, "xdpyinfo")
	// The XDG variables keep the broker in the rig. Without them it would use the home in the passwd entry.
	r.Unsetenv("OFFSTAGE_HOME")
	for _, name := range []string{"XDG_STATE_HOME", "XDG_DATA_HOME", "XDG_CONFIG_HOME"} {
		r.Setenv(name, r.Home)
	}
	defer r.Run("offstage", "stop")
	const scenario = `echo "home: ${HOME-unset}"; echo "screen: $(xdpyinfo | awk '/dimensions/ {print $2}')"`
	for home, change := range map[string]string{"unset": "--unset=HOME", "/proc": "HOME=/proc"} { // not even root can write to /proc
		stock := onDisplay(t, r, append([]string{change}, ways.stock...), scenario)
		expect(t, stock, observations{"home": home, "screen": "1280x1024"})
		for _, way := range [][]string{ways.dropIn, ways.ownServer, ways.run} {
			compare(t, stock, onDisplay(t, r, append([]string{change}, way...), scenario), nil)
		}
		r.Must("offstage", "stop")
	}
}

func TestTheDropInFailsAsTheScriptDoes(t *testing.T) {
	r, ways := newDesktopRig(t)
	r.Write("no-interpreter-line", "exit 5")
	r.Write("missing-interpreter", "#!/no/such/shell\n")
	rig.Check(t, os.Chmod(r.Write("not-executable", "exit 0"), 0o600))
	observe := func(way []string) observations {
		seen := observations{}
		for _, command := range []string{
			"./no-interpreter-line", "./missing-interpreter", "./not-executable", "./absent", "A=1|true", "echo hello", "",
			"sh|-c|kill -TERM $$", "sh|-c|exit 125", "sh|-c|exit 255",
		} {
			seen[command] = fmt.Sprint(r.Run(way[0], way[1:], strings.Split(command, "|")).Code)
		}
		return seen
	}
	stock := observe(ways.stock)
	expect(t, stock, observations{"./no-interpreter-line": "5", "sh|-c|kill -TERM $$": "143"})
	compare(t, stock, observe(ways.dropIn), nil)
}
