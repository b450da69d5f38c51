//go:build linux

// Package drive tests input, windows, the clipboard and the MCP server, against real GTK, Qt, xterm and Chromium.
package drive

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/offstage-dev/offstage/client"
	"github.com/offstage-dev/offstage/internal/desktop/drive"
	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

func TestMain(m *testing.M) { rig.Main(m) }

// python is the system's Python, which has PyQt5.
const python = "/usr/bin/python3"

func newRig(t *testing.T, flags ...any) *rig.Rig {
	t.Helper()
	t.Parallel()
	rig.Need(t, "Xvfb")
	rig.Need(t, "openbox")
	r := rig.New(t)
	r.Setenv("NO_AT_BRIDGE", "1") // GTK would start an accessibility bus, which only takes time
	r.Broker(append([]any{"--spares", 0}, flags...)...)
	return r
}

// desk is a rig with a leased desktop.
type desk struct {
	*rig.Rig
	t      *testing.T
	grant  protocol.Grant
	holder *client.Client
}

func newDesk(t *testing.T, wm bool) *desk {
	t.Helper()
	d := &desk{Rig: newRig(t), t: t}
	d.take(wm)
	return d
}

func (d *desk) take(wm bool) {
	d.grant, d.holder = d.Lease(protocol.LeaseRequest{Screen: "800x600", WM: wm, Wait: true})
}

// withAndWithoutWM runs a test on both kinds of desktop.
func withAndWithoutWM(t *testing.T, test func(*testing.T, *desk)) {
	t.Parallel()
	t.Run("openbox", func(t *testing.T) { test(t, newDesk(t, true)) })
	t.Run("bare", func(t *testing.T) { test(t, newDesk(t, false)) })
}

func (d *desk) input(args ...any) {
	d.t.Helper()
	d.Must("offstage", append([]any{"input", d.grant.Lease}, args...)...)
}

// feed runs an offstage command on the lease with a text as its standard input.
func (d *desk) feed(text, command string, args ...string) *rig.Process {
	cmd := d.Command("offstage", command, d.grant.Lease, args)
	cmd.Stdin = strings.NewReader(text)
	return d.Launch(cmd)
}

func (d *desk) windows(args ...string) []drive.Window {
	d.t.Helper()
	return rig.Decode[[]drive.Window](d.t, d.Must("offstage", "windows", d.grant.Lease, "--json", args))
}

func (d *desk) await(title string) drive.Window {
	d.t.Helper()
	return d.windows(title, "--wait", "--timeout", rig.Timeout.String())[0]
}

// editor is testdata/editor.py.
type editor struct {
	*rig.Process
	d *desk
	drive.Window
}

func editorCommand(t *testing.T) []string {
	t.Helper()
	if exec.Command(python, "-c", "import PyQt5").Run() != nil {
		rig.Lacks(t, "python3-pyqt5 is not installed")
	}
	return []string{python, filepath.Join(rig.Root(), "e2e", "drive", "testdata", "editor.py")}
}

func (d *desk) editor(title string, args ...any) editor {
	d.t.Helper()
	p := d.Under(d.grant, python, append([]any{editorCommand(d.t)[1], title}, args...)...)
	return editor{p, d, d.await(title)}
}

// expect checks the editor's next reports.
func (e editor) expect(reports ...string) {
	e.d.t.Helper()
	for _, want := range reports {
		rig.Equal(e.d.t, "the editor's report", rig.Decode[string](e.d.t, e.Line()), want)
	}
}

// text returns the contents of an editor that has the focus.
func (e editor) text() string {
	e.d.t.Helper()
	e.d.input("key", "ctrl+s")
	return rig.Decode[string](e.d.t, e.Line())
}
