//go:build linux

package parity

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/target"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/remote"

	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

// leaseHeadless takes a headless throwaway from a new broker.
func leaseHeadless(r *rig.Rig) *protocol.Browser {
	r.Broker("--spares", 0)
	grant, _ := r.Lease(protocol.LeaseRequest{Browser: &protocol.BrowserRequest{Headless: true}})
	return grant.Browser
}

func TestChromedp(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	t.Parallel()
	r, site := rig.New(t), newDriverSite(t)
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(rig.Need(t, "chromium")), chromedp.Env(r.Env(nil)...), chromedp.UserDataDir(filepath.Join(r.Dir, "profile")),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	launched, stop := chromedp.NewExecAllocator(r.Context(), options...)
	defer stop()
	stock := chromedpScenario(launched, t, r, site)

	lease := leaseHeadless(r)
	connected, disconnect := remote.NewAllocator(r.Context(), lease.CDPURL)
	defer disconnect()
	leased := chromedpScenario(connected, t, r, site)

	expect(t, leased, observations{"large result": "5000000", "large screenshot": "true", "dialog": "Ann", "download": "the report", "hover": "menu open"})
	compare(t, stock, leased, differences{"window": "fills a 1280x1024 screen", "hover": "reports a mouse"})
}

func chromedpScenario(allocator context.Context, t *testing.T, r *rig.Rig, site string) observations {
	ctx, cancel := chromedp.NewContext(allocator)
	defer cancel()
	do := func(steps ...chromedp.Action[chromedp.Void]) {
		t.Helper()
		rig.Check(t, chromedp.Do(ctx, steps...))
	}
	text := func(ctx context.Context, action chromedp.Action[string]) string {
		t.Helper()
		value, err := chromedp.Run(ctx, action)
		rig.Check(t, err)
		return value
	}
	eval := func(script string) string {
		t.Helper()
		return text(ctx, chromedp.Evaluate[string]("Promise.resolve("+script+").then(String)", chromedp.EvalAwaitPromise))
	}
	data := func(action chromedp.Action[[]byte]) []byte {
		t.Helper()
		value, err := chromedp.Run(ctx, action)
		rig.Check(t, err)
		return value
	}
	seen := observations{}

	do(chromedp.Navigate(site), chromedp.SendKeys(chromedp.ID("text"), "héllo"), chromedp.MouseEvent("mouseMoved", 20, 15))
	seen["typing"], seen["hover"] = eval("text.value"), eval("menu.innerText")
	seen["automation flag"], seen["focus"] = eval("navigator.webdriver"), eval("[document.hasFocus(), document.visibilityState]")
	seen["window"] = eval("[outerWidth, outerHeight, screen.width, screen.height]")
	seen["large result"] = fmt.Sprint(len(eval("'x'.repeat(5e6)")))

	do(chromedp.SetUploadFiles(chromedp.ID("file"), []string{r.Write("upload.txt", "uploaded")}))
	seen["upload"] = eval("file.files[0].text()")

	dialogs := chromedp.Events(ctx, page.JavascriptDialogOpening)
	go func() {
		for _, err := range dialogs {
			if err == nil {
				_, _ = chromedp.Call(ctx, page.HandleJavaScriptDialog, page.HandleJavaScriptDialogParams{Accept: true, PromptText: "Ann"})
			}
			return
		}
	}()
	do(chromedp.Click(chromedp.ID("ask")))
	seen["dialog"] = eval("document.title")

	downloads := t.TempDir()
	_, err := chromedp.CallBrowser(ctx, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: downloads})
	rig.Check(t, err)
	do(chromedp.Click(chromedp.ID("download")))
	rig.Await(t, "the download", func() bool {
		seen["download"] = r.Read(filepath.Join(downloads, "report.txt"))
		return seen["download"] != ""
	})

	eval("noise(), document.cookie = 'a=1'")
	seen["large screenshot"] = fmt.Sprint(len(data(chromedp.FullScreenshot(100))) > 500_000)
	seen["pdf"] = string(data(chromedp.PrintToPDF())[:5])
	do(chromedp.EmulateViewport(400, 700, chromedp.EmulateScale(2), chromedp.EmulateTouch))
	seen["emulation"] = eval("[innerWidth, innerHeight, devicePixelRatio, navigator.maxTouchPoints]")
	do(chromedp.EmulateReset(), chromedp.Navigate(site))

	opened := chromedp.WaitNewTarget(ctx, func(info *target.Info) bool { return info.URL != "" })
	do(chromedp.Click(chromedp.ID("popup")))
	popup, closePopup := chromedp.NewContext(ctx, chromedp.WithTargetID(<-opened))
	defer closePopup()
	seen["popup"] = text(popup, chromedp.Text(chromedp.CSS("p")))

	private, closePrivate := chromedp.NewContext(ctx, chromedp.WithNewBrowserContext())
	defer closePrivate()
	rig.Check(t, chromedp.Do(private, chromedp.Navigate(site)))
	seen["cookies in each context"] = eval("document.cookie") + "|" + text(private, chromedp.Evaluate[string]("document.cookie"))
	return seen
}
