package firefox

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/offstage-dev/offstage/internal/browser/spec"
)

const (
	// stateFile is the file in a data folder that holds the cookies and storage which are not in Firefox's own files.
	stateFile = "offstage-state.json"
	// windowFile is where Firefox keeps the size of its window.
	windowFile = "xulstore.json"
)

type preferences map[string]any

// common returns the preferences that let the agent in, and that stop Firefox from greeting a new user and from using the
// network unasked. Its WebDriver servers set many more, but too late for what Firefox does as it starts.
func common() preferences {
	p := preferences{
		"devtools.debugger.remote-enabled": true, "devtools.chrome.enabled": true, "devtools.debugger.prompt-connection": false, "browser.startup.page": 0,
		"browser.startup.homepage_override.mstone": "ignore", "browser.startup.homepage": "about:blank", "startup.homepage_welcome_url": "",
		"datareporting.policy.dataSubmissionPolicyBypassNotification": true, "termsofuse.bypassNotification": true,
		"toolkit.startup.max_resumed_crashes": -1, "app.update.disabledForTesting": true, "browser.disableResetPrompt": true,
		"services.settings.server": "data:,#remote-settings-dummy/v1", "browser.region.network.url": "", "telemetry.fog.test.localhost_port": -1,
		"media.gmp-manager.url": "data:,", "network.trr.mode": 5, "network.http.speculative-parallel-limit": 0,
	}
	for _, name := range []string{
		"app.update.auto", "app.update.checkInstallTime", "browser.newtabpage.activity-stream.showSponsored", "browser.newtabpage.activity-stream.showSponsoredTopSites",
		"app.normandy.enabled", "app.shield.optoutstudies.enabled", "browser.aboutwelcome.enabled", "browser.preonboarding.enabled",
		"browser.shell.checkDefaultBrowser", "browser.sessionstore.resume_from_crash", "browser.discovery.enabled", "browser.search.update",
		"browser.newtabpage.enabled", "browser.newtab.preload", "browser.newtabpage.activity-stream.testing.shouldInitializeFeeds",
		"browser.topsites.contile.enabled", "browser.ml.enable", "browser.translations.enable", "browser.backup.enabled",
		"browser.safebrowsing.blockedURIs.enabled", "browser.safebrowsing.downloads.enabled", "browser.safebrowsing.malware.enabled",
		"browser.safebrowsing.phishing.enabled", "browser.safebrowsing.update.enabled", "browser.urlbar.quicksuggest.enabled",
		"datareporting.healthreport.uploadEnabled", "datareporting.policy.dataSubmissionEnabled", "datareporting.usage.uploadEnabled",
		"dom.push.connection.enabled", "extensions.getAddons.cache.enabled", "extensions.systemAddon.update.enabled", "extensions.update.enabled",
		"media.gmp-manager.updateEnabled", "network.captive-portal-service.enabled", "network.connectivity-service.enabled",
	} {
		p[name] = false
	}
	return p
}

// Prepare readies a data folder for an automated Firefox. If downloads is not "", the browser saves downloads there.
func Prepare(data string, s spec.Spec, downloads string) error {
	p := common()
	maps.Copy(p, preferences{
		"browser.tabs.closeWindowWithLastTab": false, "browser.toolbars.bookmarks.visibility": "never",
		"browser.download.alwaysOpenPanel": false, "media.volume_scale": "0.0", "extensions.autoDisableScopes": 0,
		"browser.sessionstore.max_tabs_undo": 0, "browser.sessionstore.max_windows_undo": 0,
		// Puppeteer's launch sets these, and its scripts depend on them. With site isolation, its clicks can miss a third party's frame.
		"devtools.jsonview.enabled": false, "remote.bidi.dismiss_file_pickers.enabled": true, "fission.webContentIsolationStrategy": 0,
	})
	if s.Locale != "" {
		p["intl.accept_languages"], p["intl.locale.requested"] = s.Locale, s.Locale
	}
	if downloads != "" {
		p["browser.download.folderList"], p["browser.download.dir"] = 2, downloads
	}
	p.addProxy(s)
	if err := p.install(data); err != nil {
		return err
	}
	width, height := s.WindowSize()
	window := fmt.Appendf(nil, `{"chrome://browser/content/browser.xhtml":{"main-window":{"screenX":"0","screenY":"0","width":"%d","height":"%d","sizemode":"normal"}}}`, width, height)
	return replaceFile(filepath.Join(data, windowFile), window)
}

// addProxy sets the proxy with a script, because only a script can name every kind of proxy. As in Chromium, loopback
// addresses bypass it.
func (p preferences) addProxy(s spec.Spec) {
	if len(s.Proxies()) == 0 {
		return
	}
	plain, secure := cmp.Or(s.Proxy, s.Env.AllProxy, s.Env.HTTPProxy), cmp.Or(s.Proxy, s.Env.AllProxy, s.Env.HTTPSProxy)
	script := fmt.Sprintf(`function FindProxyForURL(url) { return /^(https|wss):/.test(url) ? %q : %q; }`, proxyRule(secure), proxyRule(plain))
	maps.Copy(p, preferences{
		"network.proxy.type": 2, "network.proxy.failover_direct": false, "network.proxy.allow_bypass": false, "network.proxy.socks5_remote_dns": true,
		"network.proxy.autoconfig_url": "data:application/x-ns-proxy-autoconfig;base64," + base64.StdEncoding.EncodeToString([]byte(script)),
		"network.proxy.no_proxies_on":  s.Env.NoProxy, "network.proxy.allow_hijacking_localhost": strings.Contains(s.Env.NoProxy, "<-loopback>"),
	})
}

func proxyRule(proxy string) string {
	u, err := url.Parse(proxy)
	if proxy == "" || err != nil {
		return "DIRECT"
	}
	return strings.ToUpper(u.Scheme) + " " + u.Host
}

// install writes the preferences to user.js, and removes what the last run left for the next: its preferences, tabs and
// window size.
func (p preferences) install(data string) error {
	if err := forgetPreferences(data); err != nil {
		return err
	}
	for _, name := range []string{"sessionstore.jsonlz4", "sessionstore-backups", windowFile} {
		if err := os.RemoveAll(filepath.Join(data, name)); err != nil {
			return err
		}
	}
	var text []byte
	for _, name := range slices.Sorted(maps.Keys(p)) {
		value, _ := json.Marshal(p[name])
		text = fmt.Appendf(text, "user_pref(%q, %s);\n", name, value)
	}
	return replaceFile(filepath.Join(data, "user.js"), text)
}

// forgetPreferences removes from prefs.js what Firefox copied there from user.js, and the proxy that a session may have set.
func forgetPreferences(data string) error {
	stored, err := os.ReadFile(filepath.Join(data, "prefs.js"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	ours, _ := os.ReadFile(filepath.Join(data, "user.js"))
	var kept []byte
	for line := range strings.Lines(string(stored)) {
		name, _, found := strings.Cut(line, ",")
		if !found || !strings.Contains(string(ours), name+",") && !strings.HasPrefix(name, `user_pref("network.proxy.`) {
			kept = append(kept, line...)
		}
	}
	return replaceFile(filepath.Join(data, "prefs.js"), kept)
}

func replaceFile(path string, text []byte) error {
	if err := os.WriteFile(path+".new", text, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}
