package spec

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/offstage-dev/offstage/protocol"
)

type asked = protocol.BrowserRequest

var (
	presets   = map[string]Preset{"flags": {Args: []string{"--lang=fr"}}, "edge": {Path: "edge"}, "blocker": {Extensions: []string{"/x"}}}
	local     = Catalog{Allocator: "local", Presets: presets}
	container = Catalog{Allocator: "docker", Placement: Container, Presets: presets}
	external  = Catalog{Allocator: "static", Placement: External, Presets: presets}
)

func TestAnOptionThatCannotBeHonoredIsRefusedByName(t *testing.T) {
	for _, c := range []struct {
		catalog Catalog
		request asked
		want    string
	}{
		{local, asked{Timezone: "../../etc/passwd"}, `timezone .*bad-request`},
		{local, asked{Locale: "de --no-sandbox"}, `locale .*bad-request`},
		{local, asked{Proxy: "http://a;direct"}, `host.*bad-request`},
		{local, asked{Proxy: "ftp://a:21"}, `scheme`},
		{local, asked{Proxy: "http://ada:secret@a:99999"}, `port`},
		{local, asked{Proxy: "http://ada:secret/x@a"}, `percent-encoded`},
		{local, asked{Proxy: "socks4://ada:secret@a"}, `takes no password`},
		{local, asked{Preset: "/bin/sh"}, `no preset .*blocker, edge, flags`},
		{Catalog{}, asked{Preset: "a"}, `add a \[preset.NAME\]`},
		{Catalog{FixedTimezone: true}, asked{Timezone: "UTC"}, `timezone .*unsupported`},
		{container, asked{Proxy: "ada:secret@a"}, `proxy .*docker.*password.*unsupported`},
		{container, asked{Proxy: "[::1]:3128"}, `proxy .*loopback`},
		{local, asked{Engine: "Firefox"}, `engine "Firefox" .*bad-request`},
		{local, asked{Engine: "firefox", OnDemand: true}, `Firefox .*on demand.*unsupported`},
		{Catalog{NoFirefox: true}, asked{Engine: "firefox"}, `Firefox .*Windows.*unsupported`},
		{container, asked{Engine: "firefox"}, `docker .*Firefox.*unsupported`},
		{external, asked{Engine: "firefox"}, `static .*Firefox.*unsupported`},
		{container, asked{Preset: "edge"}, `browser-path`},
		{container, asked{Preset: "blocker"}, `extensions`},
		{external, asked{Locale: "de", Screen: "800x600"}, `static .*locale de, screen 800x600 \(unsupported`},
		{external, asked{Proxy: "a"}, `proxy .*static`},
	} {
		_, err := c.catalog.Resolve(c.request, "")
		if err == nil || !regexp.MustCompile(c.want).MatchString(err.Error()) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%+v: got %v, want a match for %s", c.request, err, c.want)
		}
	}
}

func TestSpellingsOfOneBrowserGiveOneSpec(t *testing.T) {
	for _, pair := range [][2]asked{
		{{Locale: "pt_br.UTF-8"}, {Locale: "pt-BR"}},
		{{Locale: "ZH-hant-tw"}, {Locale: "zh-Hant-TW"}},
		{{Proxy: " Proxy.test "}, {Proxy: "http://proxy.test:80/"}},
		{{Proxy: "socks5h://a"}, {Proxy: "socks5://a:1080"}},
		{{Screen: DefaultScreen}, {}},
		{{Engine: "chromium"}, {}},
		{{Env: protocol.BrowserEnv{HTTPProxy: "a", NoProxy: "b,127.0.0.1,localhost"}}, {Env: protocol.BrowserEnv{HTTPProxy: "a", NoProxy: "b"}}},
		{{Env: protocol.BrowserEnv{TZ: ":/etc/shadow", Lang: "../x", NoProxy: "a"}}, {}},
		{{Timezone: "UTC", Env: protocol.BrowserEnv{TZ: "Asia/Tokyo"}}, {Timezone: "UTC"}},
		{{Preset: "flags", Env: protocol.BrowserEnv{Lang: "de_DE"}}, {Preset: "flags"}},
	} {
		a, errA := local.Resolve(pair[0], "")
		b, errB := local.Resolve(pair[1], "")
		if errA != nil || errB != nil || a.Spec != b.Spec {
			t.Errorf("got %+v (%v) and %+v (%v)", a.Spec, errA, b.Spec, errB)
		}
	}
}

func TestAnInheritedProxyThatCannotBeUsedOnlyWarns(t *testing.T) {
	for want, c := range map[string]struct {
		catalog Catalog
		proxy   string
	}{
		"scheme":      {local, "gopher://ada:secret@a"},
		"browser-arg": {Catalog{Args: []string{"--no-proxy-server"}}, "a"},
		"loopback":    {container, "localhost:3128"},
		"static":      {external, "a"},
	} {
		r, err := c.catalog.Resolve(asked{Env: protocol.BrowserEnv{HTTPSProxy: c.proxy}}, "")
		if said := strings.Join(r.Warnings, "\n"); err != nil || r.Spec != (Spec{}) || !strings.Contains(said, want) || strings.Contains(said, "secret") {
			t.Errorf("%s: got %+v and %v", want, r, err)
		}
	}
}

func TestAPasswordIsKeptOutOfTheSpec(t *testing.T) {
	const proxy = "http://ada:s%40cret@a:3128"
	r, _ := local.Resolve(asked{Proxy: proxy}, "")
	other, _ := local.Resolve(asked{Proxy: "http://ada:other@a:3128"}, "")
	if shown := fmt.Sprint(r.Spec, r.Describe()); strings.Contains(shown, "cret") || r.Spec == other.Spec {
		t.Errorf("got %s and %v", shown, other.Spec)
	}
	if revealed, err := r.Logins.Reveal(r.Proxy); err != nil || revealed.String() != proxy {
		t.Errorf("got %v and %v", revealed, err)
	}
}
