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

	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

// recipe writes the code blocks in a section of docs/recipes.md to the files that their first lines name, and returns
// the last block.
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

// useSystemPython puts the distribution's Python, which has the packages that we need, first on PATH.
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

func TestWorktrees(t *testing.T) {
	p := newProject(t, "git", "npm")
	p.Write("package.json", `{"scripts": {"dev": "node serve.js"}}`)
	p.Write("serve.js", `require("http").createServer((_, r) => r.end(process.cwd())).listen(process.env.PORT, "127.0.0.1")`)
	p.shell(`git init -qb main; git add package.json serve.js; git -c user.name=a -c user.email=a@a.test commit -qm a; git worktree add -b fix "a fix"`)
	folders := map[string]string{"main": p.Dir, "fix": filepath.Join(p.Dir, "a fix")}
	serve := func() map[string]int {
		listing, ports := p.shell(p.recipe("A dev server for each git worktree")), map[string]int{}
		for _, l := range p.Status().Leases {
			rig.Equal(t, "what the server of "+l.Tag+" answers at once", get(l.Port), folders[l.Tag])
			rig.Match(t, listing, fmt.Sprintf(`(?m) %d .* %s$`, l.Port, l.Tag))
			p.Must("offstage", "end", l.Lease)
			rig.Equal(t, "what it answers after its end", get(l.Port), "")
			ports[l.Tag] = l.Port
		}
		return ports
	}
	want := map[string]int{"main": p.LastPort, "fix": p.LastPort - 1}
	rig.Equal(t, "the ports", serve(), want)
	p.StopBroker()
	rig.Equal(t, "the ports under the next broker", serve(), want)
}

func TestPlaywrightsWebServer(t *testing.T) {
	p := newProject(t, "npm", "npx", "chromium", "Xvfb")
	p.Write("package.json", `{"scripts": {"dev": "node serve.js"}}`)
	p.Write("serve.js", `require("fs").writeFileSync("started", process.env.PORT + " " + process.pid);
		require("http").createServer((_, r) => r.end("<!doctype html><title>Home</title>")).listen(process.env.PORT, "localhost")`)
	p.Broker()
	other, _ := p.Lease(protocol.LeaseRequest{Desktop: new(false), Ports: 1}) // as the run in another worktree would have
	rig.Match(t, p.shell(p.recipe("Playwright's webServer")), `1 passed`)
	var port, pid int
	_, err := fmt.Sscan(p.Read("started"), &port, &pid)
	rig.Check(t, err)
	rig.Equal(t, "whether the server had a port of its own", port > other.Port && port <= p.LastPort, true)
	rig.Equal(t, "whether it still runs", rig.Alive(pid), false)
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

func TestTheBridgeNeedsALease(t *testing.T) {
	p := newProject(t)
	said := p.Exits(1, "offstaged", "--headless", "--user-data-dir=unused", "--remote-debugging-pipe").Stderr
	rig.Match(t, said, "OFFSTAGE_CDP_WS is not set; .*offstage run --browser")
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
