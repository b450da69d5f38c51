//go:build linux

package browser

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/offstage-dev/offstage/internal/browser/devtools"
	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

// running is an offstage run that keeps its browser until finish is called.
type running struct {
	tab
	process *rig.Process
	dir     string
}

func (w *world) run(env map[string]string, flags ...string) running {
	w.t.Helper()
	cmd := w.Command("offstage", "run", flags, "--", "fixture", "linger", "OFFSTAGE_CDP_WS", "OFFSTAGE_DIR")
	cmd.Env = w.Env(env)
	p := w.Launch(cmd)
	p.Line()
	return running{tab: w.tabAt(p.Line()), process: p, dir: p.Line()}
}

// finish ends the run, and returns the messages that it printed.
func (r running) finish() string {
	r.t.Helper()
	rig.Check(r.t, r.process.Stdin.Close())
	return r.process.Exits(0).Stderr
}

// title loads a page, and returns its title.
func (p tab) title(url string) (title string) {
	p.t.Helper()
	rig.Check(p.t, p.conn.CallIn(p.Context(), p.session, "Page.navigate", devtools.Params{"url": url}, nil))
	rig.Await(p.t, url, func() bool {
		title, _ = p.try(fmt.Sprintf(`location.href == %q && document.readyState == "complete" ? document.title : ""`, url))
		return title != ""
	})
	return title
}

const region = `[Intl.DateTimeFormat().resolvedOptions().timeZone, navigator.language, (1234.5).toLocaleString()].join(" ")`

func TestEachRunGetsTheTimeZoneAndLanguageThatItAsksFor(t *testing.T) {
	w := newWorld(t, "--spares", 1, "--browsers", 2)
	for _, c := range []struct {
		env   map[string]string
		flags []string
		want  string
	}{
		{map[string]string{"TZ": "Europe/Paris", "LANGUAGE": "it"}, []string{"--timezone", "Asia/Tokyo", "--locale", "de-DE"}, "Asia/Tokyo de-DE 1.234,5"},
		{map[string]string{"TZ": ":/usr/share/zoneinfo/America/Lima", "LANG": "de_DE.UTF-8"}, nil, "America/Lima de-DE 1.234,5"},
		{map[string]string{"TZ": "UTC"}, []string{"--profile", "p", "--locale", "de"}, "UTC de 1.234,5"},
		{map[string]string{"TZ": "UTC"}, []string{"--profile", "p"}, "UTC en-US 1,234.5"},
	} {
		r := w.run(c.env, append(c.flags, "--headless")...)
		rig.Equal(t, fmt.Sprint("the region with ", c.env, c.flags), r.visit().eval(region), c.want)
		rig.Equal(t, "the warnings", r.finish(), "")
	}
	rig.Match(t, w.Exits(0, "offstage", "run", "--headless", "--locale", "haw", "--", "true").Stderr, `warning: .*haw.*no translation`)
	rig.Match(t, w.Exits(125, "offstage", "run", "--timezone", "Asia/Tokio", "--", "true").Stderr, `"Asia/Tokio" is not the name of a time zone`)
}

func TestScreenSizesTheBrowser(t *testing.T) {
	w := newWorld(t)
	rig.Need(t, "openbox")
	// On X11, Chromium keeps a window one pixel short of the screen, or window managers would take it for full screen.
	const sizes = `[screen.width, screen.height, Math.ceil(outerWidth / 2) * 2, Math.ceil(outerHeight / 2) * 2, matchMedia("(hover:hover) and (pointer:fine)").matches].join(" ")`
	for flags, want := range map[string]string{
		"--headless": "1280 1024 1280 1024 true",
		"--headless --no-desktop --screen 1600x900": "1600 900 1600 900 true",
		"--browser --screen 1000x700x24":            "1000 700 1000 700 true",
	} {
		r := w.run(nil, strings.Fields(flags)...)
		rig.Equal(t, flags, r.visit().eval(sizes), want)
		r.finish()
	}
}

func TestAPresetChoosesTheHeadlessShellByName(t *testing.T) {
	w := newWorld(t)
	rig.Need(t, "chromium-headless-shell")
	w.Write(filepath.Join(w.Home, "config.toml"), "[preset.shell]\nbrowser-path = \"chromium-headless-shell\"\n")
	w.Must("offstage", "restart")
	for range 2 {
		h := w.take(want{Headless: true, Preset: "shell"})
		page := h.visit()
		rig.Equal(t, "what a new page finds", page.login(), " undefined")
		rig.Equal(t, "what it stored", page.store(), stored)
		rig.Equal(t, "whether it has the full browser's objects", page.eval(`typeof window.chrome`), "undefined")
		h.release()
	}
	w.awaitNothingLeft()
}

func TestAPresetChoosesTheProgramItsFlagsAndExtensions(t *testing.T) {
	w := newWorld(t)
	w.Write(filepath.Join(w.Home, "browser"), fmt.Sprintf("#!/bin/sh\nTZ=Asia/Tokyo exec %s \"$@\"\n", rig.Need(t, "chromium")))
	w.Write(filepath.Join(w.Home, "marker", "mark.js"), `document.title += " marked"`)
	w.Write(filepath.Join(w.Home, "marker", "manifest.json"),
		`{"manifest_version": 3, "name": "marker", "version": "1", "content_scripts": [{"matches": ["http://*/*"], "js": ["mark.js"], "run_at": "document_end"}]}`)
	w.Write(filepath.Join(w.Home, "config.toml"), `
[preset.shop]
browser-path = "./browser"
browser-arg = ["--user-agent=shopper"]
extensions = ["marker"]

[preset.broken]
extensions = ["missing"]
`)
	w.Must("offstage", "restart")
	const identity = `[Intl.DateTimeFormat().resolvedOptions().timeZone == "Asia/Tokyo", navigator.userAgent == "shopper"].join(" ")`

	h := w.take(want{Profile: "p", Headless: true, Preset: "shop"})
	page := w.tabAt(h.Browser.CDPURL)
	rig.Equal(t, "the page with the preset", page.title(w.site+"/home")+" "+page.eval(identity), "home marked true true")
	rig.Match(t, w.Must("offstage", "ps"), `headless, preset shop`)
	h.release()

	page = w.tabAt(w.take(want{Profile: "p", Headless: true}).Browser.CDPURL)
	rig.Equal(t, "the page without it", page.title(w.site+"/home")+" "+page.eval(identity), "home false false")

	rig.Match(t, w.refusal(want{Headless: true, Preset: "broken"}).Message, `preset broken: cannot load the extension in /.*missing`)
	rig.Match(t, w.Run("offstage", "doctor").Stdout, `missing +preset +for --preset broken: .*not an unpacked extension`)
	rig.Match(t, w.API().Expect(http.StatusBadRequest, "POST /v1/leases", `{"browser": {"preset": "/bin/sh"}}`), `no preset .*broken, shop`)
}

func TestAThrowawaysDownloadGoesWithItsLeaseAndAProfilesStays(t *testing.T) {
	w := newWorld(t, "--spares", 1)
	files := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Disposition", "attachment")
		fmt.Fprint(w, "the report")
	}))
	defer files.Close()
	usual := filepath.Join(w.Getenv("HOME"), "Downloads")
	download := func(b want, name string, into func(protocol.Grant) string) string {
		t.Helper()
		h := w.take(b)
		defer h.release()
		h.visit().eval(fmt.Sprintf(`location.href = "%s/%s"`, files.URL, name))
		path := filepath.Join(into(h.Grant), name)
		rig.Await(t, path, func() bool { return w.Read(path) == "the report" })
		return path
	}
	underLease := func(g protocol.Grant) string { return filepath.Join(g.Env["OFFSTAGE_DIR"], "Downloads") }

	kept := download(want{Profile: "p", Headless: true}, "profile.txt", func(protocol.Grant) string { return usual })
	for i, b := range []want{{Headless: true}, {Headless: true}, {Profile: "p", Copy: true}} { // the second is a spare
		path := download(b, fmt.Sprint(i, ".txt"), underLease)
		rig.Equal(t, "the download after its lease", exists(path), false)
	}
	left, _ := filepath.Glob(filepath.Join(usual, "*"))
	rig.Equal(t, "the user's downloads", left, []string{kept})
}
