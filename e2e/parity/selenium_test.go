//go:build linux

package parity

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
)

// onOwnDesktop runs a command as somebody would who has no offstage, and needs a window manager.
var onOwnDesktop = []string{
	"/usr/bin/xvfb-run", "-a", "-s", "-screen 0 1280x1024x24",
	"sh", "-c", `openbox >&2 & until wmctrl -m >/dev/null 2>&1; do sleep 0.05; done; exec "$@"`, "sh",
}

// seleniumScenarios returns a function that runs the scenarios after the given words, with the given NAME=value variables.
func seleniumScenarios(t *testing.T, mode string, variables ...string) func(way ...string) observations {
	t.Helper()
	if testing.Short() {
		t.Skip("slow")
	}
	for _, program := range []string{"openbox", "wmctrl", "/usr/bin/xvfb-run"} {
		rig.Need(t, program)
	}
	untrusted := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "<!doctype html><title>reached</title>")
	}))
	untrusted.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	untrusted.StartTLS()
	t.Cleanup(untrusted.Close)
	// Debian's Python is the one that has python3-selenium.
	script := []string{rig.Need(t, "/usr/bin/python3"), filepath.Join(rig.Root(), "e2e/parity/testdata/selenium/scenarios.py"), newDriverSite(t), mode}
	return func(way ...string) observations {
		r := rig.New(t) // each run has its own home, so that neither finds the other's download
		r.Setenv("UNTRUSTED_SITE", untrusted.URL)
		r.Setenv("OFFSTAGE_SPARES", "0")
		for _, variable := range variables {
			name, value, _ := strings.Cut(variable, "=")
			r.Setenv(name, value)
		}
		run := r.Start(way[0], way[1:], script)
		for line := ""; line != "finished"; { // the timeout is for each scenario, not for all together
			if line = run.Line(); strings.Contains(line, ": failed") {
				t.Errorf("under %s, %s", way[0], line)
			}
		}
		return parse(t, run.Exits(0).Stdout)
	}
}

func TestSelenium(t *testing.T) {
	for _, mode := range []string{"headed", "headless"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			observe := seleniumScenarios(t, mode)
			rig.Need(t, "chromium")
			rig.Need(t, "chromedriver")
			stockWay, leaseFlag := []string{"env"}, "--headless"
			if mode == "headed" {
				stockWay, leaseFlag = onOwnDesktop, "--browser"
			}
			stock, leased := observe(stockWay...), observe("offstage", "run", leaseFlag, "--")
			expect(t, leased, observations{
				"large_result": "[300000, 5000000]", "large_screenshot": "[true, true]", "hover": `"menu open"`,
				"maximize": `{"height": 1024, "width": 1280}`, "download": `[["lease", "the report"]]`, "bidi": `["/"]`,
			})
			known := differences{
				"download":                 "a download that the client does not direct",
				"cookie_from_last_session": "the browser runs until the lease ends",
			}
			if mode == "headless" {
				known["hover"] = "reports a mouse"
			}
			compare(t, stock, leased, known)
		})
	}
}
