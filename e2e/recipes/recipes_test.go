//go:build linux

package recipes

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/offstage-dev/offstage/internal/rig"
)

// recipe writes the files of a section of docs/recipes.md, each named by its first line, and returns its last block.
func (p project) recipe(heading string) (last string) {
	p.t.Helper()
	_, section, found := strings.Cut(p.Read(filepath.Join(rig.Root(), "docs/recipes.md")), "\n## "+heading+"\n")
	rig.Equal(p.t, "whether there is a recipe for "+heading, found, true)
	section, _, _ = strings.Cut(section, "\n## ")
	for _, block := range regexp.MustCompile("(?s)```\\w+\n((?:(?://|#) (\\S+)\n)?.*?)```").FindAllStringSubmatch(section, -1) {
		if last = block[1]; block[2] != "" {
			p.Write(block[2], last)
		}
	}
	return last
}

func (p project) shell(script string) string {
	p.t.Helper()
	return p.Must("sh", "-ec", script)
}

// useSystemPython puts first the Python that has the distribution's packages.
func (p project) useSystemPython(modules string) {
	p.Setenv("PATH", filepath.Dir(rig.Program("offstage"))+":/usr/bin:"+os.Getenv("PATH"))
	if result := p.Run(rig.Need(p.t, "/usr/bin/python3"), "-c", "import "+modules); result.Code != 0 {
		rig.Lacks(p.t, "make deps installs what Python lacks: "+result.Stderr)
	}
}

func TestPlaywright(t *testing.T) {
	p := newProject(t, "node", "chromium")
	p.logIn()
	rig.Equal(t, "the title", p.shell(p.recipe("Playwright")), "ada")
}

func TestPuppeteer(t *testing.T) {
	p := newProject(t, "node", "chromium")
	rig.Equal(t, "the title", p.shell(p.recipe("Puppeteer")), "stranger")
}

func TestSelenium(t *testing.T) {
	p := newProject(t, "chromium", "chromedriver")
	p.useSystemPython("selenium")
	rig.Equal(t, "the title", p.shell(p.recipe("Selenium")), "stranger")
}

func TestPytest(t *testing.T) {
	p := newProject(t, "xdpyinfo")
	p.useSystemPython("pytest, xdist")
	p.Write("test_desktop.py", `
import os, subprocess, time

def test_desktop():
    subprocess.run("xdpyinfo && echo $DISPLAY $PORT >>seen", shell=True, check=True)
    while len(open("seen").readlines()) < 2:
        time.sleep(0.01)
`)
	p.Setenv("PYTEST_ADDOPTS", "--dist=each")
	rig.Match(t, p.shell(p.recipe("pytest")), `2 passed`)
	seen := rig.Match(t, p.Read("seen"), `^(:\d+) (\d+)\n(:\d+) (\d+)\n$`)
	if seen[1] == seen[3] || seen[2] == seen[4] {
		t.Errorf("the workers shared something:\n%s", seen[0])
	}
	p.awaitNoLeases()
}

func TestWorktrees(t *testing.T) {
	p := newProject(t, "git", "npm")
	p.Write("package.json", `{"scripts": {"dev": "node serve.js"}}`)
	p.Write("serve.js", `require("http").createServer((_, r) => r.end(process.cwd())).listen(process.env.PORT, "127.0.0.1")`)
	p.shell(`git init -qb main; git add package.json serve.js; git -c user.name=a -c user.email=a@a.test commit -qm a; git worktree add -b fix "a fix"`)
	listing := p.shell(p.recipe("A dev server for each git worktree"))
	folders := map[string]string{"main": p.Dir, "fix": filepath.Join(p.Dir, "a fix")}
	for _, l := range p.AwaitLeases(2) {
		rig.Match(t, listing, fmt.Sprintf(`(?m) %d .* %s$`, l.Port, l.Tag))
		rig.Await(t, "the server of "+l.Tag, func() bool { return get(l.Port) == folders[l.Tag] })
		p.Must("offstage", "end", l.Lease)
		rig.Await(t, "its end", func() bool { return get(l.Port) == "" })
	}
}

func get(port int) string {
	response, err := http.Get(fmt.Sprint("http://127.0.0.1:", port))
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return string(body)
}

func TestTwoAgentsShareAProfile(t *testing.T) {
	p := newProject(t, "npx", "chromium")
	p.logIn()
	server := rig.Decode[struct {
		MCPServers map[string]struct {
			Command string
			Args    []string
		}
	}](t, p.recipe("A coding agent's browser")).MCPServers["browser"]
	agents := []*rig.Process{p.Start(server.Command, server.Args), p.Start(server.Command, server.Args)}
	for i, agent := range agents {
		fmt.Fprintln(agent.Stdin, `{"jsonrpc":"2.0","id":1,"method":"initialize","params":`+
			`{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"agent","version":"1"}}}`)
		rig.Match(t, agent.Line(), `"serverInfo"`)
		fmt.Fprintln(agent.Stdin, `{"jsonrpc":"2.0","method":"notifications/initialized"}`)
		fmt.Fprintf(agent.Stdin, `{"jsonrpc":"2.0","id":2,"method":"tools/call","params":`+
			`{"name":"browser_navigate","arguments":{"url":"%s/login?as=agent%d"}}}`+"\n", p.Getenv("SITE"), i)
		agent.AwaitStdout(`Page Title: ada`)
	}
	rig.Equal(t, "the leases", len(p.Status().BrowserLeases), 2)
	_ = agents[0].Stdin.Close()
	agents[0].Exits(0)
	agents[1].Kill()
	p.awaitNoLeases()
}

func TestCIJob(t *testing.T) {
	p := newProject(t, "npm", "xdpyinfo")
	p.Write("package.json", `{"scripts": {"test": "xdpyinfo | grep dimensions && echo port $PORT"}}`)
	var steps []struct{ Run string }
	rig.Check(t, yaml.Unmarshal([]byte(p.recipe("A CI job")), &steps))
	var log []string
	for _, step := range steps {
		log = append(log, p.shell(step.Run))
	}
	rig.Match(t, strings.Join(log, "\n"), fmt.Sprint(`1920x1080 pixels.*\nport `, p.FirstPort))
	rig.Await(t, "every process to end", func() bool { return len(p.Processes()) == 0 })
}
