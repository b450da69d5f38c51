//go:build linux

package watching

import (
	"fmt"
	"image"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/offstage-dev/offstage/internal/browser/devtools"
	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

func TestAScreenshotShowsTheDesktop(t *testing.T) {
	w := newWorld(t)
	lease := w.desktop("shown", orange, "sleep 999")
	rig.Equal(t, "its size", w.awaitScreen(lease, orange), image.Pt(640, 480))

	status, png := w.get("/v1/leases/" + lease + "/screenshot")
	rig.Equal(t, "the route's status", status, 200)
	colour, _ := middle(t, png)
	rig.Equal(t, "the route's picture", colour, orange)
	colour, _ = middle(t, w.Exits(0, "offstage", "screenshot", lease, "-o", "-").Stdout)
	rig.Equal(t, "the picture on stdout", colour, orange)
	status, _, _ = w.fetch("GET", "/v1/leases/"+lease+"/screenshot", "")
	rig.Equal(t, "the status without a token", status, 401)

	w.Must("offstage", "end", lease)
	w.Write("kept.png", "mine")
	rig.Match(t, w.Exits(1, "offstage", "screenshot", lease, "-o", "kept.png").Stderr, `has ended: operator`)
	rig.Equal(t, "the file after a failure", w.Read("kept.png"), "mine")
	bare, _ := w.Lease(protocol.LeaseRequest{Desktop: new(false)})
	rig.Match(t, w.Exits(1, "offstage", "screenshot", bare.Lease, "-o", "x.png").Stderr, `neither a desktop nor a browser`)

	for _, depth := range []string{"8", "16"} {
		w.awaitScreen(w.Must("offstage", "run", "--detach", "--screen", "321x241x"+depth, "--", xterm(teal, "sleep 999")), teal)
	}
}

func TestAScreenshotShowsTheBrowserEvenIfItHangs(t *testing.T) {
	w := newWorld(t)
	rig.Need(t, "chromium")
	grant, _ := w.Lease(protocol.LeaseRequest{Screen: "640x480", Browser: &protocol.BrowserRequest{Headless: true}})
	page := w.tabAt(grant.Browser.CDPURL)
	page.show(filled(teal))
	w.awaitScreen(grant.Lease, teal)
	rig.Equal(t, "the size of its desktop", w.awaitScreen(grant.Lease, 0, "--desktop"), image.Pt(640, 480))

	rig.Check(t, page.conn.Post(w.Context(), page.session, "Runtime.evaluate", devtools.Params{"expression": "for (;;);"}))
	w.awaitScreen(grant.Lease, teal)
}

func TestRunSavesTheScreenOfACommandThatHangs(t *testing.T) {
	w := newWorld(t)
	timeout := time.Second
	hang := func(file string, flags ...string) []any {
		return []any{"run", "--screen", "640x480", "--timeout", timeout, "--screenshot", file, flags, "--", xterm(orange, "sleep 999")}
	}
	rig.Await(t, "a timeout that lets xterm draw itself", func() bool {
		w.Must("offstage", hang("made/detached.png", "--detach")...)
		rig.Match(t, w.Exits(124, "offstage", hang("made/too/attached.png")...).Stderr, `\(--timeout\); its screen is in made/too/attached.png`)
		w.AwaitLeases(0)
		timeout *= 2
		attached, _ := middle(t, w.Read("made/too/attached.png"))
		detached, _ := middle(t, w.Read("made/detached.png"))
		return attached == orange && detached == orange
	})

	w.Must("offstage", "run", "--timeout", "1m", "--screenshot", "none.png", "--", "true")
	if _, err := os.Stat(filepath.Join(w.Dir, "none.png")); err == nil {
		t.Error("a command that ended in time left a screenshot")
	}
}

func TestRunRefusesWhatItCouldNotCapture(t *testing.T) {
	w := newWorld(t)
	rig.Need(t, "ffmpeg")
	for flags, complaint := range map[string]string{
		"--screenshot a.png":                           `needs --timeout`,
		"--screenshot a.png --timeout 1m --no-desktop": `needs a desktop or a browser`,
		"--screenshot /dev/null/a.png --timeout 1m":    `--screenshot: open /dev/null/a.png: not a directory`,
		"--artifacts /dev/null/a":                      `--artifacts: cannot write in /dev/null/a: not a directory`,
		"--artifacts /proc/new/a":                      `--artifacts: cannot write in /proc: `,
		"--artifacts=":                                 `--artifacts is empty`,
		"--record a.mp4 --no-desktop":                  `needs a desktop or a browser`,
		"--record a.gif":                               `must end in .mp4`,
		"--record /dev/null/a.mp4":                     `--record: open /dev/null/a.mp4: not a directory`,
	} {
		rig.Match(t, w.Exits(125, "offstage", "run", strings.Fields(flags), "--", "touch", "ran").Stderr, complaint)
	}
	w.Setenv("PATH", filepath.Dir(w.Write("../bin/ffmpeg", "#!/bin/sh\necho no such encoder >&2; exit 8"))+":"+w.Getenv("PATH"))
	rig.Match(t, w.Exits(125, "offstage", "run", "--record", "a.mp4", "--", "touch", "ran").Stderr, `status 8: no such encoder`)
	w.Setenv("PATH", filepath.Dir(rig.Program("offstage")))
	rig.Match(t, w.Exits(125, "offstage", "run", "--record", "a.mp4", "--", "fixture", "exit", 0).Stderr, `ffmpeg is not installed; install it with`)
	left, _ := os.ReadDir(w.Dir)
	rig.Equal(t, "the files that were made", len(left), 0)
}

// videoShows reports whether a video plays and has a frame with the given colour, at a point away from the pointer.
func (w *world) videoShows(file string, want rgb) bool {
	played := w.Run("ffmpeg", "-v", "error", "-i", "file:"+file, "-vf", "crop=2:2:80:80,scale=1:1", "-f", "rawvideo", "-pix_fmt", "rgb24", "-")
	for pixels := played.Stdout; len(pixels) >= 3 && played.Code == 0; pixels = pixels[3:] {
		if want.near(rgb(pixels[0])<<16 | rgb(pixels[1])<<8 | rgb(pixels[2])) {
			return true
		}
	}
	return false
}

func TestARecordingPlaysHoweverTheRunEnds(t *testing.T) {
	for file, end := range map[string]func(*world, *rig.Process){
		"-exit: 100%.webm": func(w *world, run *rig.Process) { w.Write("done", ""); run.Exits(0) },
		"run-killed.mkv":   func(_ *world, run *rig.Process) { run.Kill() },
		"all-killed.mp4": func(w *world, run *rig.Process) {
			for pid, command := range w.Processes() {
				if strings.Contains(command, "x11grab") {
					rig.Kill(pid)
				}
			}
			run.Kill()
		},
	} {
		t.Run(filepath.Ext(file), func(t *testing.T) {
			w := newWorld(t)
			rig.Need(t, "ffmpeg")
			run := w.Start("offstage", "run", "--screen", "321x241", "--record="+file, "--", xterm(orange, "until [ -e done ]; do sleep 0.1; done"))
			rig.Await(t, "the window to be on film", func() bool { return w.videoShows(file, orange) })
			end(w, run)
			w.AwaitLeases(0)
			rig.Equal(t, "it plays", w.videoShows(file, orange), true)
		})
	}
}

func TestARecorderNeitherMissesAShortCommandNorOutlastsADetachedOne(t *testing.T) {
	w := newWorld(t)
	rig.Need(t, "ffmpeg")
	for i, flags := range [][]string{nil, {"--detach"}} {
		file := fmt.Sprint(i, "/new/a.mp4")
		rig.Equal(t, "what run says", w.Exits(0, "offstage", "run", "--screen", "321x241", "--record", file, flags, "--", "true").Stderr, "")
		w.AwaitLeases(0)
		rig.Equal(t, file+" plays", w.videoShows(file, 0), true)
	}
}
