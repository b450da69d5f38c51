//go:build linux

package parity

import "testing"

func TestPuppeteer(t *testing.T) {
	t.Parallel()
	for mode, headed := range map[string]bool{"headless": false, "headed": true} {
		t.Run(mode, func(t *testing.T) {
			stock, leased := newNodeProject(t).launchedAndLeased("puppeteer.mjs", headed)
			known := differences{"back-forward cache": "back-forward cache", "has a process": "browser.process()"}
			if headed {
				stock["WebGL"] = "[true,true]" // whether Puppeteer's headed launch has WebGL depends on the machine's graphics drivers
			} else {
				// A lease follows Playwright's launch, which has a mouse. Puppeteer's has none, and a smaller screen.
				known["pointer media"], known["hover menu"], known["screen"] = "reports a mouse", "reports a mouse", "800x600"
			}
			compare(t, stock, leased, known)
			expect(t, leased, observations{
				"large upload": "83886080", "download": `["completed","the report"]`, "large messages": "4000000",
				"service worker": "from the service worker", "authentication": "ada:secret",
			})
		})
	}
}
