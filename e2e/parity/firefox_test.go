//go:build linux

package parity

import (
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
)

// Firefox is slow to start, so Puppeteer has it headless and Selenium has it headed.

func TestPuppeteerOnFirefox(t *testing.T) {
	p := newNodeProject(t)
	p.Setenv("BROWSER", "firefox")
	p.Setenv("BROWSER_PATH", rig.Need(t, "firefox-esr"))
	p.Setenv("OFFSTAGE_FIREFOX_PATH", p.Getenv("BROWSER_PATH"))
	stock, leased := p.observe("node", "puppeteer.mjs"), p.observe("offstage", "run", "--firefox", "--headless", "--", "node", "puppeteer.mjs")
	compare(t, stock, leased, differences{"has a process": "browser.process()", "screen": "1366x768"})
	expect(t, leased, observations{
		"large upload": "83886080", "large messages": "4000000", "service worker": "from the service worker", "authentication": "ada:secret",
		"click in a third party's frame": "clicked", "webdriver": "true", "connected after close": "false",
	})
}

func TestSeleniumOnFirefox(t *testing.T) {
	t.Parallel()
	observe := seleniumScenarios(t, "headed", "GECKODRIVER="+rig.Geckodriver(t), "OFFSTAGE_FIREFOX_PATH="+rig.Need(t, "firefox-esr"))
	stock, leased := observe(onOwnDesktop...), observe("offstage", "run", "--firefox", "--")
	expect(t, leased, observations{
		"large_result": "[300000, 5000000]", "large_screenshot": "[true, true]", "hover": `"menu open"`,
		"maximize": `{"height": 1024, "width": 1280}`, "download": `[["lease", "the report"]]`, "bidi": `["/"]`, "untrusted_certificate": `"reached"`,
	})
	compare(t, stock, leased, differences{
		"download":                 "a download that the client does not direct",
		"cookie_from_last_session": "the browser runs until the lease ends",
	})
}
