//go:build linux

package recipes

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

// playwright runs one of the projects in testdata. Like most real projects, they are TypeScript in a CommonJS package.
func (p project) playwright(name string, flags ...string) *rig.Process {
	rig.Check(p.t, os.CopyFS(p.Dir, os.DirFS("testdata/project")))
	return p.Start("node", "node_modules/.bin/playwright", "test", "--project", name, flags)
}

// worker identifies a Playwright worker, as one of its tests reported it.
type worker struct {
	pid, port int
	surface   string
}

func (p project) awaitArrivals(runner *rig.Process, n int) (workers []worker) {
	p.t.Helper()
	for i := range n {
		rig.Await(p.t, "a worker", func() bool { return strings.Count(p.Read("arrivals"), "\n") > i || !runner.Running() })
	}
	for line := range strings.Lines(p.Read("arrivals")) {
		var w worker
		_, err := fmt.Sscan(line, &w.pid, &w.port, &w.surface)
		rig.Check(p.t, err)
		workers = append(workers, w)
	}
	if len(workers) != n {
		p.t.Fatalf("%d workers have arrived, not %d, from %v", len(workers), n, runner)
	}
	return workers
}

func TestEachWorkerHasItsOwnAndAKilledOneLeavesNothing(t *testing.T) {
	p := newProject(t, "node", "chromium")
	runner := p.playwright("side-by-side", "--retries=1")
	workers := p.awaitArrivals(runner, 4)
	ports, surfaces := map[int]bool{}, map[string]bool{}
	for _, l := range p.Status().Leases {
		rig.Equal(t, "whether a worker has lease "+l.Tag, slices.Contains(workers, worker{l.Client, l.Port, l.Surface}), true)
		ports[l.Port], surfaces[l.Surface] = true, true
	}
	rig.Equal(t, "the different ports and browsers", []int{len(ports), len(surfaces)}, []int{4, 4})

	rig.Kill(workers[0].pid)
	// The cap is four browsers, so a replacement can start only after the killed worker's browser has gone.
	replacement := p.awaitArrivals(runner, 5)[4]
	rig.Equal(t, "whether the replacement has a used browser", surfaces[replacement.surface], false)
	p.Write("go", "")
	rig.Match(t, runner.Exits(0).Stdout, `(?s)1 flaky.*5 passed`)
	p.AwaitStatus("everything to go", func(s protocol.Status) bool { return len(s.Leases)+len(s.Surfaces) == 0 })
}

func TestWorkersBeyondTheCapWaitAsLongAsItTakes(t *testing.T) {
	p := newProject(t, "node", "chromium")
	p.Broker("--browsers", 2, "--wait-timeout", "1ms")
	runner := p.playwright("side-by-side")
	p.awaitArrivals(runner, 2)
	rig.Equal(t, "what a waiter lacks", p.AwaitWaiters(2)[0].Lacks, []string{protocol.LacksBrowser})
	rig.Await(t, "both waiters to say what they wait for", func() bool {
		return len(regexp.MustCompile(`offstage: .*playwright side-by-side \d.* is waiting for a browser`).FindAllString(runner.Stdout()+runner.Stderr(), -1)) == 2
	})
	status := p.Status()
	rig.Equal(t, "the leases and browsers", []int{len(status.Leases), len(status.Surfaces)}, []int{2, 2})
	p.Write("go", "")
	rig.Match(t, runner.Exits(0).Stdout, `6 passed`)
	p.awaitNoLeases()
}

func TestPlaywrightsOwnFeaturesWorkOnALeasedBrowser(t *testing.T) {
	p := newProject(t, "node", "chromium", "unzip")
	p.logIn()
	result := p.playwright("features").Exits(0)
	rig.Match(t, result.Stdout, `4 passed`)
	rig.Match(t, result.Stderr, `offstage: the profile option .* ignores args;`)
	rig.Match(t, result.Stderr, `offstage: the profile option .* ignores env;`)
	rig.Match(t, result.Stderr, `offstage: only a leased Chromium has profile, copy, so this worker's firefox does not`)
	screenshots, _ := filepath.Glob(filepath.Join(p.Dir, "test-results", "*download*", "*.png"))
	rig.Equal(t, "the screenshots of a test with one page", len(screenshots), 1)
	traces, _ := filepath.Glob(filepath.Join(p.Dir, "test-results", "*download*", "trace.zip"))
	rig.Equal(t, "the traces", len(traces), 1)
	rig.Match(t, p.Must("unzip", "-p", traces[0], "*.trace"), `"frame-snapshot"`)
}

// The rig has none of Playwright's own browsers, so this also shows that the system's browser is used instead.
func TestPlaywrightLaunchesOnALeasedDesktopWhatALeaseCannotGive(t *testing.T) {
	p := newProject(t, "node", "chromium", "xdotool")
	result := p.playwright("launch").Exits(0)
	rig.Match(t, result.Stdout, `1 passed`)
	rig.Match(t, result.Stderr, `own Chromium is not installed`)
	p.awaitNoLeases()
}

func TestUploadsReachABrowserThatCannotSeeTheProjectsFiles(t *testing.T) {
	p := newProject(t, "node", "chromium", "unshare")
	if result := p.Run("unshare", "--map-root-user", "--mount", "true"); result.Code != 0 {
		t.Skip("this machine allows no user namespaces: " + result.Stderr)
	}
	// An empty folder hides the project from the browser, as a container would.
	p.Broker("--browser-path", p.Write("../contained", fmt.Sprintf(`#!/bin/sh
exec unshare --map-root-user --mount sh -c 'cd / && mount -t tmpfs none "$0" && exec chromium --no-sandbox "$@"' %q "$@"
`, p.Dir)))
	rig.Match(t, p.playwright("upload").Exits(0).Stdout, `1 passed`)
}
