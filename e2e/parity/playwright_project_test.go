//go:build linux

package parity

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
)

// nodeProject is a rig whose folder holds the scenarios of testdata/node, with our client and the tools installed.
type nodeProject struct {
	*rig.Rig
	t *testing.T
}

func newNodeProject(t *testing.T) nodeProject {
	t.Helper()
	if testing.Short() {
		t.Skip("slow")
	}
	t.Parallel()
	tools := filepath.Join(rig.Root(), "node_modules")
	for _, program := range []string{"node", "xvfb-run", filepath.Join(tools, ".bin", "playwright")} {
		rig.Need(t, program)
	}
	p := nodeProject{Rig: rig.New(t), t: t}
	rig.Check(t, os.CopyFS(p.Dir, os.DirFS("testdata/node")))
	rig.Check(t, os.CopyFS(filepath.Join(p.Dir, "node_modules/@offstage-dev/client"), os.DirFS(filepath.Join(rig.Root(), "clients/node"))))
	for _, name := range []string{".bin", "@playwright", "playwright-core", "puppeteer-core"} {
		rig.Check(t, os.Symlink(filepath.Join(tools, name), filepath.Join(p.Dir, "node_modules", name)))
	}
	p.Write("package.json", "{}")
	p.Setenv("BROWSER_PATH", rig.Need(t, "chromium"))
	p.Setenv("OFFSTAGE_BROWSER_PATH", p.Getenv("BROWSER_PATH"))
	p.Setenv("OFFSTAGE_SPARES", "0")
	p.Setenv("npm_config_offline", "true")
	p.Setenv("npm_config_update_notifier", "false")
	p.Must("node", "install.cjs", p.Getenv("BROWSER_PATH"), rig.Need(t, "ffmpeg"))
	return p
}

// observe runs a scenario to its end, and fails the test if one of its probes failed.
// The timeout applies to each observation, because a whole scenario can be slow on a busy machine.
func (p nodeProject) observe(command ...string) observations {
	p.t.Helper()
	scenario := p.Start(command[0], command[1:])
	for line := ""; line != "finished: true"; {
		if line = scenario.Line(); strings.Contains(line, ": FAILED ") {
			p.t.Errorf("%s: %s", command[0], line)
		}
	}
	result := scenario.Wait()
	p.t.Logf("%q\n%s%s", command, result.Stdout, result.Stderr)
	return parse(p.t, result.Stdout)
}

// launchedAndLeased runs a script on a browser that it launches, and then on a leased one.
func (p nodeProject) launchedAndLeased(script string, headed bool) (stock, leased observations) {
	p.t.Helper()
	if !headed {
		return p.observe("node", script), p.observe("offstage", "run", "--headless", "--", "node", script)
	}
	p.Setenv("HEADED", "1")
	return p.observe("xvfb-run", "--auto-servernum", "node", script), p.observe("offstage", "run", "--browser", "--", "node", script)
}
