//go:build linux

package recipes

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/offstage-dev/offstage/internal/rig"
	"github.com/offstage-dev/offstage/protocol"
)

// playwright starts a project of testdata, which like most is TypeScript in a CommonJS package.
func (p project) playwright(name string, flags ...string) *rig.Process {
	rig.Check(p.t, os.CopyFS(p.Dir, os.DirFS("testdata/project")))
	return p.Start("node", "node_modules/.bin/playwright", "test", "--project", name, flags)
}

// worker is who a test said that it was.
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
	// The cap is four, so its replacement shows that its browser has gone.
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
	rig.Match(t, result.Stdout, `3 passed`)
	rig.Match(t, result.Stdout+result.Stderr, `offstage: .* ignores args;`)
	traces, _ := filepath.Glob(filepath.Join(p.Dir, "test-results", "*download*", "trace.zip"))
	rig.Equal(t, "the traces", len(traces), 1)
	rig.Match(t, p.Must("unzip", "-p", traces[0], "*.trace"), `"frame-snapshot"`)
}
