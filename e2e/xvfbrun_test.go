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
)

// linkXvfbRun makes the link that takes xvfb-run's place.
func linkXvfbRun(t *testing.T, r *rig.Rig) string {
	t.Helper()
	link := filepath.Join(r.Dir, "xvfb-run")
	rig.Check(t, os.Symlink(rig.Program("offstage"), link))
	return link
}

// ownNumber returns a display number that no other test uses. Its TCP port is in the rig's range.
func ownNumber(r *rig.Rig) int { return r.FirstPort - 6000 }

func TestXvfbRunDoesWhatTheScriptDoes(t *testing.T) {
	r := newRig(t, "xvfb-run", "xdpyinfo", "xauth")
	link := linkXvfbRun(t, r)
	look := r.Write("look", `#!/bin/sh
xdpyinfo | grep -E '^ *(dimensions|depth of root|number of screens|GLX|Composite)' | sed 's/ pixels.*//'
printf '[%s]' "$@"`)
	dpi := r.Write("dpi", "#!/bin/sh\nxdpyinfo | grep resolution")
	type args = []string
	for _, c := range []struct {
		args args
		code int
	}{
		{args{"-a", look, "-a", "two words", "--", ""}, 0},
		{args{"--auto-servernum", "--server-args=-screen 0 800x600x16", "--", look}, 0},
		{args{"-as", " -screen 0  640x480x24 +extension GLX -nolisten tcp", "-w", "1", "-p", ".", look}, 0},
		{args{"--auto", "--server-a", "-screen 0 320x200x8 -screen 1 100x100x24 -ac", "--wait=0", look}, 0},
		{args{"-a", "-s-extension Composite", "--xauth-protocol=MIT-MAGIC-COOKIE-1", look}, 0},
		{args{"-a", "-s", "-dpi 192", dpi}, 0},
		{args{"-a", "sh", "-c", "exit 42"}, 42},
		{args{"-a", "sh", "-c", "kill -9 $$"}, 137},
		{args{"-a", "no-such-program"}, 127},
		{args{"-a", "-s", "-ac", r.Dir}, 126},
		{args{"-s", "-bogus", "true"}, 1},
		{args{"--bogus", "true"}, 1},
		{args{"--server", "1", "true"}, 1},
		{args{"-s"}, 1},
		{args{"-a"}, 2},
	} {
		// xvfb-run's own search for a free number would race with other tests.
		theirs := r.Exits(c.code, "xvfb-run", "-n", ownNumber(r), c.args)
		rig.Equal(t, fmt.Sprintf("the output of %q", c.args), r.Exits(c.code, link, c.args).Stdout, theirs.Stdout)
	}
	rig.Equal(t, "the leases", len(r.Status().Leases), 0)
}

func TestXvfbRunUsesThePoolWhereThatWillDo(t *testing.T) {
	r := newRig(t, "Xvfb")
	r.Setenv("DBUS_SESSION_BUS_ADDRESS", "unix:path=mine")
	for flags, pooled := range map[string]bool{
		"": true, "-d": true, "--auto-display|-n|50": true, "-a|-s|-screen 0 1024x768x24 +extension RANDR": true,
		"-a|-s|-dpi 96": true, "-a|-s|-nocursor": false, "-a|-s|-screen 1 1024x768x24": false,
	} {
		words := strings.FieldsFunc(flags, func(c rune) bool { return c == '|' })
		got := r.Exits(0, "offstage", "xvfb-run", words, "fixture", "env", "OFFSTAGE_DESKTOP", "DBUS_SESSION_BUS_ADDRESS").Stdout
		rig.Equal(t, "whether "+flags+" is pooled", rig.Match(t, got, `^(.*)\nunix:path=mine\n$`)[1] != "", pooled)
	}
}

func TestXvfbRunsServerArgumentsNeverReachTheBroker(t *testing.T) {
	r := newRig(t, "Xvfb")
	broker := r.Broker()
	frames := filepath.Dir(r.Write("frames/keep", ""))
	run := r.Start("offstage", "xvfb-run", "-a", "-s", "-fbdir "+frames, "fixture", "linger", "DISPLAY")
	run.Line()
	x := server(t, r, run.Line())
	rig.Equal(t, "whether the server has its frame buffer there", exists(filepath.Join(frames, "Xvfb_screen0")), true)
	rig.Equal(t, "the server's grandparent", statusOf(number(t, statusOf(x, "PPid")), "PPid"), fmt.Sprint(run.PID))
	rig.Equal(t, "the broker's children", children(broker), nil)
	if told := r.Log() + r.Must("offstaged", "status"); strings.Contains(told, "fbdir") {
		t.Errorf("the broker knows the arguments:\n%s", told)
	}
}

func TestXvfbRunsOwnServerGoesHoweverItEnds(t *testing.T) {
	r := newRig(t, "Xvfb")
	n := ownNumber(r)
	for how, end := range map[string]func(*rig.Process){
		"the command's end": func(p *rig.Process) { _ = p.Stdin.Close(); p.Exits(0) },
		"TERM":              func(p *rig.Process) { p.Signal(syscall.SIGTERM); p.Exits(143) },
		"KILL":              func(p *rig.Process) { _ = syscall.Kill(-p.PID, syscall.SIGKILL) },
		"stop":              func(p *rig.Process) { r.Must("offstage", "stop"); p.Exits(1) },
	} {
		run := startGroup(r, "offstage", "xvfb-run", "-n", n, "fixture", "linger", "DISPLAY")
		command, display := run.Number(), run.Line()
		rig.Equal(t, "the display", display, fmt.Sprint(":", n))
		rig.Match(t, r.Exits(1, "offstage", "xvfb-run", "--server-num", n, "true").Stderr, display+` is in use`)
		rig.Equal(t, "the next number", r.Must("offstage", "xvfb-run", "-n", n, "-a", "fixture", "env", "DISPLAY"), fmt.Sprint(":", n+1))
		x := server(t, r, display)
		end(run)
		rig.AwaitGone(t, command, x)
		rig.Await(t, "the server's files to go after "+how, func() bool {
			return !exists(fmt.Sprintf("/tmp/.X%d-lock", n)) && !exists(fmt.Sprint("/tmp/.X11-unix/X", n))
		})
		start(r).AwaitLeases(0)
	}
}

func TestXvfbRunCanBeInterruptedWhileItsServerStarts(t *testing.T) {
	r := newRig(t)
	r.Setenv("OFFSTAGE_XVFB_PATH", r.Write("stuck", "#!/bin/sh\necho $$ >pid\nexec sleep 999"))
	run := r.Start("offstage", "xvfb-run", "-n", ownNumber(r), "true")
	rig.Await(t, "the server's launch", func() bool { return r.Read("pid") != "" })
	run.Signal(syscall.SIGINT)
	run.Exits(130)
	rig.AwaitGone(t, number(t, r.Read("pid")))
}

func TestXvfbRunLendsItsCookieToAnAuthFile(t *testing.T) {
	r := newRig(t, "Xvfb", "xauth", "xdpyinfo")
	r.Must("xauth", "-f", "my cookies", "add", ":1", ".", "00ff")
	before := r.Must("xauth", "-f", "my cookies", "list")
	run := r.Start("offstage", "xvfb-run", "-n", ownNumber(r), "-f", "my cookies", "fixture", "linger", "DISPLAY", "XAUTHORITY")
	run.Line()
	r.Setenv("DISPLAY", run.Line())
	r.Exits(1, "xdpyinfo")
	rig.Equal(t, "XAUTHORITY", run.Line(), filepath.Join(r.Dir, "my cookies"))
	r.Setenv("XAUTHORITY", "my cookies")
	r.Must("xdpyinfo")
	_ = run.Stdin.Close()
	run.Exits(0)
	rig.Equal(t, "the file's cookies", r.Must("xauth", "list"), before)

	r.Setenv("PATH", r.Dir)
	rig.Match(t, r.Exits(3, "offstage", "xvfb-run", "--auth-file=x", "/bin/true").Stderr, `install.* xauth`)
}

func TestXvfbRunAddsTheServersWordsToAnErrorFile(t *testing.T) {
	r := newRig(t, "Xvfb")
	r.Write("errors", "earlier\n")
	rig.Match(t, r.Exits(1, "offstage", "xvfb-run", "-a", "-e", "errors", "-s", "-bogus", "true").Stderr, `Xvfb failed to start`)
	rig.Match(t, r.Read("errors"), `(?s)^earlier\n.*Unrecognized option: -bogus`)
	rig.Match(t, r.Exits(1, "offstage", "xvfb-run", "-a", "--error-file=/dev/stdout", "-s", "-bogus", "true").Stdout, `Unrecognized option`)
}

func TestXvfbRunListensOnTCPOnlyWhenAsked(t *testing.T) {
	r := start(newRig(t, "Xvfb"))
	apart := unshare(t, r, "--net") // nobody else can connect in this namespace
	for flag, listens := range map[string]bool{"-l": true, "--listen-tcp": true, "--": false} {
		sockets := r.Must("unshare", apart, rig.Program("offstage"), "xvfb-run", "-n", ownNumber(r), flag, "cat", "/proc/net/tcp")
		rig.Equal(t, "whether it listens with "+flag, strings.Contains(sockets, fmt.Sprintf(":%04X ", r.FirstPort)), listens)
	}
}
