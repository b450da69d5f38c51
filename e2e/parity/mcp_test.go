//go:build linux

package parity

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
)

func TestTheMCPRecipe(t *testing.T) {
	p := newNodeProject(t)
	manual := p.Read(filepath.Join(rig.Root(), "docs/recipes.md"))
	recipe := rig.Decode[struct {
		MCPServers map[string]struct {
			Command string
			Args    []string
		}
	}](t, rig.Match(t, manual, "(?s)## A coding agent's browser\n.*?```json\n(.*?)```")[1]).MCPServers["browser"]

	stock := p.observe("node", "mcp.mjs", "npx", "playwright-mcp", "--headless", "--no-sandbox", "--executable-path", p.Getenv("BROWSER_PATH"))
	rig.Check(t, os.RemoveAll(filepath.Join(p.Dir, ".playwright-mcp"))) // so that its download is not mistaken for the lease's
	p.Must("offstage", "run", "--profile", "work", "--headless", "--", "node", "-e", `
		require("puppeteer-core").connect({ browserWSEndpoint: process.env.OFFSTAGE_CDP_WS }).then(async (browser) => {
			await browser.setCookie({ name: "user", value: "ada", domain: "127.0.0.1", expires: Date.now() / 1000 + 9999 });
			await browser.disconnect();
		})`)
	leased := p.observe(append([]string{"node", "mcp.mjs", recipe.Command}, recipe.Args...)...)

	expect(t, leased, observations{"login": "user=ada", "download": `["report.txt","the report"]`, "large upload": "83886080", "exit status": "0"})
	leased["login"] = stock["login"] // the stock server has no profile
	compare(t, stock, leased, differences{"webdriver": "navigator.webdriver"})
}
