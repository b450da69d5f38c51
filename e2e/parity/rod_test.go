//go:build linux

package parity

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/launcher"

	"github.com/offstage-dev/offstage/internal/testing/rig"
)

func TestRod(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	t.Parallel()
	r, site := rig.New(t), newDriverSite(t)
	own := launcher.New().Bin(rig.Need(t, "chromium")).Leakless(false).NoSandbox(os.Geteuid() == 0).
		Env(r.Env(nil)...).UserDataDir(filepath.Join(r.Dir, "profile")).Set("disable-component-update")
	launched, err := own.Launch()
	rig.Check(t, err)
	stock := rodScenario(t, r, launched, site)

	lease := leaseHeadless(r)
	leased := rodScenario(t, r, lease.WSURL, site)
	expect(t, leased, observations{"large result": "5000000", "large screenshot": "true", "dialog": "Ann", "download": "the report", "hover": "menu open"})
	compare(t, stock, leased, differences{"first tabs": "has one open tab", "hover": "reports a mouse"})

	resolved, err := launcher.ResolveURL(lease.CDPURL)
	rig.Check(t, err)
	again := rod.New().Context(r.Context()).ControlURL(resolved)
	rig.Check(t, again.Connect())
	rig.Check(t, again.Close())
}

func rodScenario(t *testing.T, r *rig.Rig, url, site string) observations {
	t.Helper()
	browser := rod.New().Context(r.Context()).ControlURL(url).WithPanic(func(err any) { t.Fatal(err) }).MustConnect()
	defer browser.MustClose()
	seen := observations{"first tabs": fmt.Sprint(len(browser.MustPages()))}
	page := browser.MustPage(site).MustWaitLoad()
	eval := func(script string) string { return page.MustEval("async () => String(await (" + script + "))").Str() }

	page.MustElement("#text").MustInput("héllo")
	page.MustElement("#choice").MustSelect("two")
	page.MustElement("#file").MustSetFiles(r.Write("upload.txt", "uploaded"))
	seen["forms"], seen["upload"] = eval("[text.value, choice.value]"), eval("file.files[0].text()")
	seen["hover"] = page.MustElement("#menu").MustHover().MustText()
	seen["frame"] = page.MustElement("#frame").MustFrame().MustElement("p").MustText()
	seen["automation flag"], seen["viewport"] = eval("navigator.webdriver"), eval("[innerWidth, innerHeight, devicePixelRatio]")
	seen["large result"] = fmt.Sprint(len(eval("'x'.repeat(5e6)")))

	awaitDialog, answer := page.MustHandleDialog()
	eval("setTimeout(() => ask.click())")
	awaitDialog()
	answer(true, "Ann")
	seen["dialog"] = eval("document.title")

	downloads := t.TempDir()
	awaitDownload := browser.WaitDownload(downloads)
	page.MustElement("#download").MustClick()
	seen["download"] = r.Read(filepath.Join(downloads, awaitDownload().GUID))

	router := page.HijackRequests()
	router.MustAdd("*/hijacked", func(h *rod.Hijack) { h.Response.SetBody("replaced") })
	go router.Run()
	seen["hijacking"] = eval("fetch('/hijacked').then(r => r.text())")
	router.MustStop()

	eval("noise(), document.cookie = 'a=1'")
	seen["large screenshot"] = fmt.Sprint(len(page.MustScreenshotFullPage()) > 500_000)
	seen["pdf"] = string(page.MustPDF()[:5])
	window := page.MustSetWindow(40, 50, 700, 500).MustGetWindow()
	seen["window"] = fmt.Sprint(*window.Left, *window.Top, *window.Width, *window.Height)

	awaitPopup := page.MustWaitOpen()
	page.MustElement("#popup").MustClick()
	seen["popup"] = awaitPopup().MustElement("p").MustText()
	seen["cookies in each context"] = fmt.Sprint(len(browser.MustGetCookies()), len(browser.MustIncognito().MustGetCookies()))
	return seen
}
