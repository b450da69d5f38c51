//go:build linux

// Package recipes runs other people's tools on offstage: Playwright Test through its fixture, and each of docs/recipes.md.
package recipes

import (
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

func TestMain(m *testing.M) { rig.Main(m) }

// project is a rig whose folder has the client and the tools installed, and a site at $SITE.
type project struct {
	*rig.Rig
	t *testing.T
}

func newProject(t *testing.T, needs ...string) project {
	t.Helper()
	if testing.Short() {
		t.Skip("slow")
	}
	t.Parallel()
	for _, program := range needs {
		rig.Need(t, program)
	}
	p := project{Rig: rig.New(t), t: t}
	tools := filepath.Join(rig.Root(), "node_modules")
	rig.Need(t, filepath.Join(tools, ".bin", "playwright"))
	rig.Check(t, os.CopyFS(filepath.Join(p.Dir, "node_modules/@offstage-dev/client"), os.DirFS(filepath.Join(rig.Root(), "clients/node"))))
	for _, name := range []string{".bin", "@playwright", "playwright-core", "puppeteer-core"} {
		rig.Check(t, os.Symlink(filepath.Join(tools, name), filepath.Join(p.Dir, "node_modules", name)))
	}
	p.Write("package.json", "{}")
	site := httptest.NewServer(http.HandlerFunc(greet))
	t.Cleanup(site.Close)
	p.Setenv("SITE", site.URL)
	p.Setenv("OFFSTAGE_SPARES", "0")
	p.Setenv("npm_config_offline", "true")
	p.Setenv("npm_config_update_notifier", "false")
	return p
}

// greet serves a page whose title names the user who is logged in. Visiting it with ?as=NAME logs in.
func greet(w http.ResponseWriter, r *http.Request) {
	user := "stranger"
	if cookie, err := r.Cookie("user"); err == nil {
		user = cookie.Value
	}
	if as := r.FormValue("as"); as != "" {
		http.SetCookie(w, &http.Cookie{Name: "user", Value: as, MaxAge: 9999})
	}
	fmt.Fprintf(w, "<!doctype html><title>%s</title>", html.EscapeString(user))
}

// logIn logs the profile "work" in to the site as ada.
func (p project) logIn() {
	p.Must("offstage", "run", "--profile", "work", "--headless", "--", "node", "-e", `
		require("puppeteer-core").connect({ browserURL: process.env.OFFSTAGE_CDP_URL }).then(async (browser) => {
			await (await browser.newPage()).goto(process.env.SITE + "/login?as=ada");
			await browser.disconnect();
		})`)
}

func (p project) awaitNoLeases() {
	p.t.Helper()
	p.AwaitStatus("every lease to end", func(s protocol.Status) bool { return len(s.Leases)+len(s.BrowserLeases) == 0 })
}
