//go:build linux

package watching

import (
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/offstage-dev/offstage/internal/run/evidence"
	"github.com/offstage-dev/offstage/internal/testing/rig"
)

// running is a run whose command waits until it is told how to exit.
type running struct {
	*rig.Process
	w     *world
	lease int
}

// begin starts a run whose command is a shell. The shell runs script, and then waits.
func (w *world) begin(script string, flags ...any) running {
	w.t.Helper()
	p := w.Start("offstage", append(append([]any{"run"}, flags...), "--", "sh", "-c", "echo $OFFSTAGE_LEASE; "+script+"\nread -r last; eval \"$last\"")...)
	return running{Process: p, w: w, lease: p.Number()}
}

// end has the command run a last line, and returns the folder that run names.
func (r running) end(last string, status int) (folder string) {
	r.w.t.Helper()
	fmt.Fprintln(r.Stdin, last)
	return r.w.evidenceIn(r.Exits(status).Stderr)
}

func (w *world) evidenceIn(said string) (folder string) {
	w.t.Helper()
	return rig.Match(w.t, said, `the evidence is in (.*)\n`)[1]
}

// awaitFrame waits until the camera that a run has started has seen a colour.
func (w *world) awaitFrame(lease int, desktop bool, want rgb) {
	w.t.Helper()
	w.awaitFrameThat(lease, desktop, "is "+want.String(), func(png string, occupied bool) bool { return occupied && w.colourOf(png).near(want) })
}

func (w *world) awaitFrameThat(lease int, desktop bool, what string, matches func(png string, occupied bool) bool) {
	w.t.Helper()
	c := w.Client()
	defer c.Close()
	var after int64
	rig.Await(w.t, "a frame that "+what, func() bool {
		var frame struct {
			Time     int64
			PNG      []byte
			Occupied bool
		}
		rig.Check(w.t, c.Call(w.Context(), "frame", map[string]any{"lease": lease, "desktop": desktop, "after": after, "wait_ms": 1000}, &frame))
		after = max(after, frame.Time)
		return frame.Time != 0 && matches(string(frame.PNG), frame.Occupied)
	})
}

func (w *world) colourOf(png string) rgb {
	w.t.Helper()
	colour, _ := middle(w.t, png)
	return colour
}

func (w *world) filesIn(folder string) string {
	entries, _ := os.ReadDir(folder)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return strings.Join(names, " ")
}

func (w *world) summaryIn(folder string) evidence.Summary {
	w.t.Helper()
	return rig.Decode[evidence.Summary](w.t, w.Read(folder+"/summary.json"))
}

// printAs adds a line to the standard error of the rig's process whose command line has the given text.
func (w *world) printAs(program, line string) {
	w.t.Helper()
	for pid, command := range w.Processes() {
		if strings.Contains(command, program) && !strings.Contains(command, "--type=") {
			if stderr, err := os.OpenFile(fmt.Sprintf("/proc/%d/fd/2", pid), os.O_WRONLY, 0); err == nil {
				fmt.Fprintln(stderr, line)
				rig.Check(w.t, stderr.Close())
				return
			}
		}
	}
	w.t.Fatalf("no process is %s", program)
}

// awaitOutput waits until a lease's log has a line.
func (w *world) awaitOutput(lease any, line string) {
	w.t.Helper()
	rig.Await(w.t, "the log to have "+line, func() bool {
		return strings.Contains(w.API().Expect(200, fmt.Sprint("POST /v1/leases/", lease, "/output"), "{}"), line)
	})
}

func (w *world) hasNone(folder string, secrets ...string) {
	w.t.Helper()
	for name := range strings.FieldsSeq(w.filesIn(folder)) {
		content := w.Read(filepath.Join(folder, name))
		for _, secret := range secrets {
			if strings.Contains(content, secret) {
				w.t.Errorf("%s has %q", name, secret)
			}
		}
	}
}

// withoutFFmpeg leaves only the given programs, and offstage's own, on the PATH of later commands.
func (w *world) withoutFFmpeg(programs ...string) {
	bin := w.t.TempDir()
	for _, program := range programs {
		rig.Check(w.t, os.Symlink(rig.Need(w.t, program), filepath.Join(bin, program)))
	}
	w.Setenv("PATH", filepath.Dir(rig.Program("offstage"))+":"+bin)
}

func window(c rgb) string {
	return fmt.Sprintf("xterm -bg '%s' -geometry 140x60+0+0 -e sleep 999 </dev/null &", c)
}

func TestEvidenceOfADesktop(t *testing.T) {
	w := newWorld(t, "--max", 1)
	rig.Need(t, "ffmpeg")
	rig.Need(t, "openbox")
	flags := []any{"--screen", "321x241", "--artifacts", "out/of/it"}

	passing := w.begin("", flags...)
	w.printAs("Xvfb", "an earlier holder's line")
	w.awaitOutput(passing.lease, "an earlier holder's line")
	fmt.Fprintln(passing.Stdin, "exit 0")
	rig.Equal(t, "what a passing run says", passing.Exits(0).Stderr, "")
	rig.Equal(t, "what it leaves", w.filesIn(w.Dir), "")

	w.Setenv("DEPLOY_TOKEN", "from-the-environment")
	r := w.begin(`echo "$XAUTHORITY"; : --password=in-an-argument;`+window(orange), append(flags, "--wm", "--port", "PORT", "--tag", "shard 2 from-the-environment")...)
	authority := w.Read(r.Line())
	cookie := authority[len(authority)-16:]
	w.awaitFrame(r.lease, true, orange)
	w.printAs("Xvfb", "this holder's line, from-the-environment "+hex.EncodeToString([]byte(cookie)))
	w.awaitOutput(r.lease, "this holder's line")
	folder := r.end(`kill $!; wait; until [ -z "$(xprop -root _NET_CLIENT_LIST | grep 0x)" ]; do sleep 0.05; done; exit 3`, 3)
	rig.Equal(t, "its parent", filepath.Dir(folder), filepath.Join(w.Dir, "out/of/it"))
	rig.Equal(t, "the files", w.filesIn(folder), "desktop.log desktop.png desktop.webm summary.json")
	rig.Equal(t, "the picture of a window that had closed", w.colourOf(w.Read(folder+"/desktop.png")), orange)
	rig.Equal(t, "whether the video shows it", w.videoShows(folder+"/desktop.webm", orange), true)
	rig.Match(t, w.Read(folder+"/desktop.log"), `this holder's line, \[redacted\] \[redacted\]\n`)
	s := w.summaryIn(folder)
	rig.Equal(t, "the summary", fmt.Sprintln(s.Status, s.Lease, s.Program, s.Tag, s.Ports, s.Desktop.WM, s.Notes),
		fmt.Sprintln(3, r.lease, "sh", "shard 2 [redacted]", map[string]int{"PORT": w.FirstPort}, true, "[]"))
	w.hasNone(folder, "earlier holder", "from-the-environment", "in-an-argument", cookie, hex.EncodeToString([]byte(cookie)), w.api.Token)

	w.withoutFFmpeg("sh", "sleep", "xterm")
	r = w.begin(window(teal), flags...)
	w.awaitFrame(r.lease, true, teal)
	w.Must("offstage", "restart")
	folder = r.end("kill -9 $$", 128+int(syscall.SIGKILL))
	rig.Equal(t, "the files without ffmpeg", w.filesIn(folder), "desktop.log desktop.png summary.json")
	rig.Equal(t, "the picture after a restart", w.colourOf(w.Read(folder+"/desktop.png")), teal)
	s = w.summaryIn(folder)
	rig.Match(t, fmt.Sprint(s.Outcome, s.Notes), `died of signal 9.*ffmpeg is not installed`)
}

func TestWhatHappensDuringAHoldIsNotKept(t *testing.T) {
	w := newWorld(t)
	rig.Need(t, "ffmpeg")
	r := w.begin(window(orange), "--screen", "320x240", "--artifacts", "out", "--record", "run.mkv", "--hold-on-failure", "1h")
	w.awaitFrame(r.lease, true, orange)
	fmt.Fprintln(r.Stdin, "exit 3")
	said := r.AwaitStderr(`(?s)^(.*)offstage: the command failed with status 3; lease \d+ is held.*key=lease\d+\.(\w+)\n`)
	folder := w.evidenceIn(said[1])
	kept := func() (all []string) {
		for _, file := range []string{"run.mkv", folder + "/desktop.webm", folder + "/desktop.png", folder + "/desktop.log", folder + "/summary.json"} {
			all = append(all, w.Read(file))
		}
		return all
	}
	before := kept()
	rig.Equal(t, "whether the video plays during the hold", w.videoShows(folder+"/desktop.webm", orange), true)
	w.Must("offstage", "exec", r.lease, "--detach", "--", "sh", "-c", window(teal))
	w.awaitFrame(r.lease, true, teal)
	r.Signal(syscall.SIGTERM)
	r.Exits(3)
	rig.Equal(t, "whether the files are as they were when the hold began", slices.Equal(kept(), before), true)
	w.hasNone(folder, said[2])
}

func TestEvidenceIsKeptHoweverACommandFails(t *testing.T) {
	w := newWorld(t)
	run := func(flags string, command ...any) []any {
		return append([]any{"run", "--no-desktop", "--artifacts", "out", strings.Fields(flags), "--"}, command...)
	}
	said := w.Exits(124, "offstage", run("--timeout 50ms", "sleep", 999)...).Stderr
	rig.Equal(t, "the status of a timeout", w.summaryIn(w.evidenceIn(said)).Status, 124)

	for status, args := range map[int][]any{5: run("--detach", "fixture", "exit", 5), 124: run("--detach --timeout 50ms", "sleep", 999)} {
		lease := w.Must("offstage", args...)
		w.AwaitLeases(0)
		rig.Equal(t, "a detached command's status", w.summaryIn(w.evidenceIn(w.Exits(0, "offstage", "logs", lease).Stdout)).Status, status)
	}
	w.Must("offstage", "end", w.Must("offstage", run("--detach", "sleep", 999)...))
	w.AwaitLeases(0)
	rig.Equal(t, "the folders after a detached command was ended", len(strings.Fields(w.filesIn(w.Dir+"/out"))), 3)

	// The leases of two brokers have the same ids.
	var runs []*rig.Process
	for _, r := range []*rig.Rig{rig.New(t), rig.New(t)} {
		runs = append(runs, r.Start("offstage", "run", "--no-desktop", "--artifacts", w.Dir+"/shared", "--", "sh", "-c", "echo; read -r _"))
	}
	for _, p := range runs {
		p.Line()
		_ = p.Stdin.Close()
	}
	if first, second := w.evidenceIn(runs[0].Exits(1).Stderr), w.evidenceIn(runs[1].Exits(1).Stderr); first == second {
		t.Errorf("two runs share %s", first)
	}
}
