//go:build linux

package parity

import "testing"

func TestPlaywrightLibrary(t *testing.T) {
	t.Parallel()
	for mode, headed := range map[string]bool{"headless": false, "headed": true} {
		t.Run(mode, func(t *testing.T) {
			stock, leased := newNodeProject(t).launchedAndLeased("playwright.mjs", headed)
			compare(t, stock, leased, differences{
				"contexts at the start":            "has a default context",
				"storage of a third party's frame": "partitions the storage",
				"window without a viewport":        "fills a 1280x1024 screen",
			})
			expect(t, leased, observations{
				"hover menu": "true", "large upload": "83886080", "download": `["report.txt","the report"]`,
				"clipboard": "copied", "authentication": "ada:secret", "video and HAR": `[".har",".webm"]`,
			})
		})
	}
}

func TestPlaywrightTest(t *testing.T) {
	p := newNodeProject(t)
	run := []string{"node", "node_modules/.bin/playwright", "test", "--config", "suite"}
	stock := p.observe(run...)
	p.Setenv("TEST_IMPORT", "@offstage-dev/client/playwright")
	leased := p.observe(run...)
	compare(t, stock, leased, nil)
	expect(t, leased, observations{
		"test passes": "passed", "hover menu": "true", "large upload": "83886080", "live trace": "true",
		"test fails":                    "failed error-context.md test-failed-1.png trace.zip video.webm",
		"tabs used and cookies, second": `[1,""]`,
		"args":                          "function", "env": "Asia/Tokyo", "downloadsPath": "true",
	})
}

func TestPlaywrightTestHeaded(t *testing.T) {
	p := newNodeProject(t)
	run := []string{"node", "node_modules/.bin/playwright", "test", "--config", "suite", "--headed", "--project", "defaults", "--grep", "passes"}
	stock := p.observe(append([]string{"xvfb-run", "--auto-servernum"}, run...)...)
	p.Setenv("TEST_IMPORT", "@offstage-dev/client/playwright")
	leased := p.observe(run...)
	compare(t, stock, leased, nil)
	expect(t, leased, observations{"test passes": "passed", "hover menu": "true"})
}
