//go:build linux

package watching

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/offstage-dev/offstage/internal/browser/devtools"
	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

const printCDP = `echo "$OFFSTAGE_CDP_URL"`

func (w *world) lengthOf(video string) time.Duration {
	w.t.Helper()
	seconds, err := strconv.ParseFloat(w.Must("ffprobe", "-v", "error", "-show_entries", "format=duration", "-of", "csv=p=0", video), 64)
	rig.Check(w.t, err)
	return time.Duration(seconds * float64(time.Second))
}

func TestEvidenceAndRecordingOfABrowser(t *testing.T) {
	w := newWorld(t)
	rig.Need(t, "chromium")
	rig.Need(t, "ffmpeg")
	// The site answers a request for any address in the same way, so it also serves as the proxy.
	w.Setenv("OFFSTAGE_PROXY", "http://ada:proxy-pass@"+strings.TrimPrefix(w.site, "http://"))
	flags := []any{"--profile", "work", "--screen", "500x400", "--artifacts", "out"}
	earlier := w.begin("", flags...)
	w.printAs("--remote-debugging-pipe", "an earlier holder's line")
	w.awaitOutput(earlier.lease, "an earlier holder's line")
	fmt.Fprintln(earlier.Stdin, "exit 0")
	earlier.Exits(0)

	r := w.begin(printCDP, append(flags, "--record", "new/run.mkv")...)
	cdpURL, began := r.Line(), time.Now()
	page := w.tabAt(cdpURL)
	page.show(filled(orange))
	w.awaitFrame(r.lease, false, orange)
	rig.Await(t, "the first tab to be on film", func() bool { return w.videoShows("new/run-browser.mkv", orange) })
	// The first tab is emptied while it is in front. Behind another it is not drawn, and could come back with its old picture.
	page.call("Page.navigate", devtools.Params{"url": "about:blank"})
	w.awaitFrameThat(r.lease, false, "has no page", func(_ string, occupied bool) bool { return !occupied })
	second, err := page.conn.OpenTab(w.Context(), devtools.Params{"url": w.pageOf(filled(teal))})
	rig.Check(t, err)
	rig.Await(t, "the second tab to be on film", func() bool { return w.videoShows("new/run-browser.mkv", teal) })
	rig.Check(t, page.conn.Call(w.Context(), "Target.closeTarget", devtools.Params{"targetId": second}, nil))
	w.printAs("--remote-debugging-pipe", "this holder's line: "+cdpURL+" proxy-pass "+w.api.Token+" https://a.test/reset?code=in-a-query")
	w.awaitOutput(r.lease, "this holder's line")
	lasted := time.Since(began)
	folder := r.end("exit 1", 1)

	rig.Equal(t, "the files", w.filesIn(folder), "browser.log browser.png browser.webm desktop.log summary.json")
	rig.Equal(t, "the picture of a tab that had closed", w.colourOf(w.Read(folder+"/browser.png")).near(teal), true)
	rig.Match(t, w.Read(folder+"/browser.log"), `this holder's line: http://.* https://a.test/reset\?\[redacted\]\n`)
	w.hasNone(folder, "earlier holder", filepath.Base(cdpURL), "proxy-pass", w.api.Token, "in-a-query")
	rig.Equal(t, "the recordings", w.filesIn(w.Dir+"/new"), "run-browser.mkv run.mkv")
	for _, video := range []string{"new/run-browser.mkv", folder + "/browser.webm"} {
		rig.Equal(t, "whether "+video+" shows the second tab", w.videoShows(video, teal), true)
		if length := w.lengthOf(video); length < lasted {
			t.Errorf("%s lasts %s, and the command ran for over %s", video, length, lasted)
		}
	}
}

func TestEvidenceOfAScriptThatClosesItsContext(t *testing.T) {
	w := newWorld(t)
	rig.Need(t, "chromium")
	node := rig.Need(t, "node")
	w.Setenv("OFFSTAGE_TOKEN", w.api.Token)
	w.withoutFFmpeg()
	// A machine can be too busy to take the last picture in the time that closing waits for it.
	rig.Await(t, "a picture of the page's last change", func() bool {
		said := w.Exits(1, "offstage", "run", "--url", w.api.URL, "--headless", "--on-demand", "--artifacts", "out", "--",
			node, filepath.Join(rig.Root(), "e2e/watching/testdata/failing.mjs")).Stderr
		folder := w.evidenceIn(said)
		return w.filesIn(folder) == "browser.log browser.png summary.json" && w.colourOf(w.Read(folder+"/browser.png")).near(teal)
	})
}

func TestFilmingIsNoticedByNeitherPagesNorParking(t *testing.T) {
	w := newWorld(t, "--browsers", 1, "--park-after", "100ms")
	rig.Need(t, "chromium")
	w.withoutFFmpeg("sh")
	r := w.begin(printCDP, "--headless", "--on-demand", "--artifacts", "out")
	cdpURL := r.Line()
	rig.Equal(t, "the browsers before its first connection", len(w.Status().Surfaces), 0)

	page := w.tabAt(cdpURL)
	page.eval(`document.body.style.background = "` + orange.String() + `"`)
	w.awaitFrame(r.lease, false, orange)
	page.eval(`window.seen = []; for (const name of ["resize", "blur", "visibilitychange"]) addEventListener(name, () => seen.push(name), true)`)
	page.eval(`document.body.style.background = "` + teal.String() + `"`)
	w.API().Expect(200, fmt.Sprint("POST /v1/leases/", r.lease, "/frame"), `{"fresh": true}`)
	w.awaitFrame(r.lease, false, teal)
	rig.Equal(t, "the page's events", page.eval("seen.join()"), "")

	w.Lease(protocol.LeaseRequest{Browser: &protocol.BrowserRequest{Headless: true}, Wait: true}) // it is granted once the other is parked
	rig.Equal(t, "the picture of a parked browser", w.colourOf(w.Read(r.end("exit 1", 1)+"/browser.png")).near(teal), true)
	rig.Equal(t, "how often it took a browser", strings.Count(w.Log(), "has taken browser"), 1)
}
