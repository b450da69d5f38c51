//go:build linux

package recipes

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

// agent is an MCP server for a browser, started as docs/agents.md says.
type agent struct {
	*rig.Process
	project
	kind  string
	lease int64
	calls int
}

func (p project) startAgent(kind string) *agent {
	manual := p.Read(filepath.Join(rig.Root(), "docs/agents.md"))
	server := rig.Decode[struct {
		MCPServers map[string]struct {
			Command string
			Args    []string
		}
	}](p.t, rig.Match(p.t, manual, "(?s)```json\n(.*?)```")[1]).MCPServers[kind]
	// npx would take a second and 60 MB for each agent, only to find the package's program.
	i := slices.Index(server.Args, "npx")
	program := strings.NewReplacer("@", "", "/", "-").Replace(server.Args[i+1])
	args := slices.Replace(server.Args, i, i+2, filepath.Join(p.Dir, "node_modules/.bin", program))
	a := &agent{Process: p.Start(server.Command, args), project: p, kind: kind}
	a.send("initialize", `{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"agent","version":"1"}}`)
	rig.Match(p.t, a.reply(), `"serverInfo"`)
	fmt.Fprintln(a.Stdin, `{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	leases := p.Status().BrowserLeases
	a.lease = leases[len(leases)-1].Lease
	return a
}

func (a *agent) send(method, params string) {
	a.calls++
	fmt.Fprintf(a.Stdin, `{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`+"\n", a.calls, method, params)
}

func (a *agent) reply() string {
	for {
		var message struct {
			ID     int
			Method string
		}
		if line := a.Line(); json.Unmarshal([]byte(line), &message) == nil && message.ID == a.calls && message.Method == "" {
			return line
		}
	}
}

// open begins a tool call that loads a page of the site. The reply has the page's title.
func (a *agent) open(path string) {
	tool := map[string]string{"playwright": "browser_navigate", "devtools": "new_page"}[a.kind]
	a.send("tools/call", fmt.Sprintf(`{"name":%q,"arguments":{"url":"%s%s"}}`, tool, a.Getenv("SITE"), path))
}

func (a *agent) listTabs() {
	a.send("tools/call", map[string]string{
		"playwright": `{"name":"browser_tabs","arguments":{"action":"list"}}`, "devtools": `{"name":"list_pages","arguments":{}}`,
	}[a.kind])
}

// stayAwake keeps the agent's browser from being parked until the returned function is called. The test parks after
// a few milliseconds, which a tool call could otherwise spend between two commands.
func (a *agent) stayAwake() (done func()) {
	c := a.Dial()
	c.Sendf(`{"op":"ask","leases":[%d],"message":"working"}`, a.lease)
	c.Askf(`{"op":"ping"}`)
	return func() { a.Must("offstage", "answer", a.lease) }
}

func (p project) awaitAllParked(n int) {
	p.t.Helper()
	p.AwaitStatus("every browser to be parked", func(s protocol.Status) bool {
		return len(s.Surfaces) == 0 && len(s.BrowserLeases) == n && !slices.ContainsFunc(s.BrowserLeases, func(l protocol.Lease) bool { return !l.Parked })
	})
}

func TestAnAgentIsOnTheSameTabAfterParking(t *testing.T) {
	p := newProject(t, "node", "chromium")
	p.logIn()
	p.Must("offstage", "stop")
	p.Broker("--idle-ttl", "50ms")
	a := p.startAgent("playwright")
	call := func(tool, arguments string) string {
		a.send("tools/call", fmt.Sprintf(`{"name":"browser_%s","arguments":%s}`, tool, arguments))
		return a.reply()
	}
	done := a.stayAwake()
	for _, path := range []string{"/one", "/two", "/three", "/four"} {
		call("tabs", `{"action":"new"}`)
		a.open(path)
		a.reply()
	}
	for range 3 {
		done()
		p.awaitAllParked(1)
		done = a.stayAwake()
		rig.Match(t, call("evaluate", `{"function":"() => 'at ' + location.pathname"}`), `at /four`)
		rig.Equal(t, "the number of tabs", strings.Count(strings.Split(call("tabs", `{"action":"list"}`), "### Open tabs")[0], p.Getenv("SITE")), 4)
	}
	_ = a.Stdin.Close()
	a.Exits(0)
}

func TestTwentyAgentsShareTwoBrowsers(t *testing.T) {
	p := newProject(t, "node", "chromium")
	p.Setenv("CHROME_DEVTOOLS_MCP_NO_USAGE_STATISTICS", "1")
	p.Setenv("CHROME_DEVTOOLS_MCP_NO_UPDATE_CHECKS", "1")
	p.logIn()
	p.Must("offstage", "stop")
	p.Broker("--browsers", 2, "--park-after", "10ms", "--idle-ttl", "2s")
	var agents []*agent
	for i := range 20 {
		agents = append(agents, p.startAgent([]string{"playwright", "devtools"}[i%2]))
	}
	p.awaitAllParked(20)

	inTurn := func(work func(i int, a *agent)) {
		for i, a := range agents {
			done := a.stayAwake()
			work(i, a)
			done()
		}
		p.awaitAllParked(20)
	}
	inTurn(func(i int, a *agent) {
		a.open(fmt.Sprint("/login?as=agent", i))
		rig.Match(t, a.reply(), `\bada\b`) // the profile's login
		a.open(fmt.Sprint("/home", i))
		rig.Match(t, a.reply(), fmt.Sprintf(`\bagent%d\b`, i))
	})
	inTurn(func(i int, a *agent) {
		a.listTabs()
		rig.Match(t, a.reply(), fmt.Sprintf(`/home%d\b`, i))
		a.open("/again")
		rig.Match(t, a.reply(), fmt.Sprintf(`agent%d\b[^/]*//[^/]*/again|/again[^/]*agent%[1]d\b`, i))
	})

	// On a slow machine, each of those browsers may have been parked for being idle before another agent wanted it.
	var dones []func()
	for i, a := range agents[:3] {
		dones = append(dones, a.stayAwake())
		if a.listTabs(); i == 2 {
			p.AwaitStatus("the third agent to queue", func(s protocol.Status) bool { return len(s.Waiters) == 1 })
			dones[0]()
		}
		rig.Match(t, a.reply(), `/again`)
	}
	rig.Match(t, p.Log(), `is parked, because .* another request is waiting`)
	dones[1]()
	dones[2]()
	for _, a := range agents {
		_ = a.Stdin.Close()
		a.Exits(0)
	}
	p.awaitNoLeases()
}
