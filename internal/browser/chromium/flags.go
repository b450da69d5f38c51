// Package chromium finds Chromium, Chrome or Edge, and builds the flags and variables to start it with.
package chromium

import (
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/offstage-dev/offstage/internal/browser/spec"
)

// disabledFeatures are turned off in every browser. Chromium ignores the names that it does not know.
var disabledFeatures = []string{
	"MacAppCodeSignClone", // otherwise each Chrome that is killed on macOS leaves a copy of the application behind
}

// KeepSessionCookies is the flag that makes session cookies outlast a stop. It would also reopen the last
// session's tabs, and has no effect on a profile with no Preferences file, so the profile must be prepared for it.
const KeepSessionCookies = "--restore-last-session"

// SaveStorageSoon is the flag that makes Chromium write localStorage within a second. It otherwise waits for up to a
// minute, and a crash would lose what a page stored meanwhile.
const SaveStorageSoon = "--enable-aggressive-domstorage-flushing"

// disabledForAutomation are the features that get in a client's way, use the network unasked, or only cost time.
var disabledForAutomation = []string{
	"CalculateNativeWinOcclusion", "Translate", "MediaRouter", "DialMediaRouteProvider", "OptimizationHints", "GlobalMediaControls",
	"HttpsUpgrades", "HttpsFirstBalancedModeAutoEnable", "PaintHolding", "AutofillServerCommunication", "NetworkTimeServiceQuerying",
	"DestroyProfileOnBrowserClose", "AvoidUnnecessaryBeforeUnloadCheckSync", "SuppressFullscreenFromUnfocusedView", "LensOverlay",
	"AimEnabled", "PreconnectToSearch", "AvoidCorsURLLoaderRestartOnRedirect",
	"msForceBrowserSignIn",                      // a managed Edge would close pages until its profile is signed in
	"WebUIOmniboxPopup", "WebUIOmniboxAimPopup", // these are whole pages that are loaded ahead for the address bar
}

// common returns the flags that every start on a profile needs, so that the profile reads the same each time.
func common() []string {
	return []string{
		// These keep cookies readable regardless of which keyring, if any, is available.
		"--password-store=basic", "--use-mock-keychain",
		"--no-first-run", "--no-default-browser-check", "--disable-search-engine-choice-screen", "--hide-crash-restore-bubble",
		"--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-default-apps",
		"--disable-breakpad", "--metrics-recording-only", "--no-service-autorun",
		"--disable-features=" + strings.Join(disabledFeatures, ","),
		// Without these, the browser may relaunch itself on Windows as another process, which would not have our pipe.
		"--do-not-de-elevate", "--edge-skip-compat-layer-relaunch",
	}
}

// Interactive returns the flags of a browser that a person uses to log in. The configured flags come from the broker's
// settings.
func Interactive(configured []string) []string {
	// On Windows Chrome otherwise locks the cookie file, and the profile could not be copied meanwhile.
	ours := append(common(), KeepSessionCookies, "--disable-features=LockProfileCookieDatabase")

	return mergeLists(slices.Concat(ours, configured))
}

// Automated returns the flags of a browser that a program drives. When a flag is repeated Chromium uses
// the last one, so the configured flags override ours, and the request's own options override both.
func Automated(o spec.Options, configured []string) []string {
	flags := append(common(),
		"--enable-automation",
		"--disable-background-timer-throttling", "--disable-backgrounding-occluded-windows", "--disable-renderer-backgrounding",
		"--disable-back-forward-cache", "--disable-hang-monitor", "--disable-ipc-flooding-protection", "--disable-popup-blocking",
		"--disable-prompt-on-repost", "--disable-client-side-phishing-detection", "--disable-component-extensions-with-background-pages",
		"--disable-field-trial-config", "--disable-infobars", "--allow-pre-commit-input", "--force-color-profile=srgb",
		"--disable-features="+strings.Join(disabledForAutomation, ","),
		"--disable-dev-shm-usage", // /dev/shm is only 64 MB in a container
		"--enable-unsafe-swiftshader", "--mute-audio", "--window-position=0,0",
		// A browser that starts without a window also keeps running when its last window closes.
		"--no-startup-window",
	)
	if o.Headless {
		// A headless browser finds no mouse, so by default it tells pages that nothing can hover.
		flags = append(flags, "--headless", "--hide-scrollbars",
			"--blink-settings=primaryHoverType=2,availableHoverTypes=2,primaryPointerType=4,availablePointerTypes=4")
	}
	if o.Screen == "" {
		flags = slices.Concat(flags, sizeFlags(o), configured)
	} else {
		flags = slices.Concat(flags, configured, sizeFlags(o))
	}
	if o.Wayland {
		flags = append(flags, "--ozone-platform=wayland")
	}
	if o.Locale != "" {
		flags = append(flags, "--lang="+o.Locale, "--accept-lang="+o.Locale)
	}
	if o.Proxy != "" { // the other proxy flags would override --proxy-server, whatever their order
		flags = slices.DeleteFunc(flags, func(flag string) bool { return spec.IsFlag(flag, spec.ProxyFlags...) })
		flags = append(flags, "--proxy-server="+o.Proxy)
	}
	return mergeLists(flags)
}

// ShortLived returns more flags for an automated browser that serves one lease. A headless one on Linux then starts
// no process for the network service and no spare renderer. Linux does not sandbox that service, so no isolation is lost.
func ShortLived(o spec.Options) []string {
	if !o.Headless || runtime.GOOS != "linux" {
		return nil
	}
	return []string{"--enable-features=NetworkServiceInProcess2", "--disable-features=SpareRendererForSitePerProcess"}
}

func sizeFlags(o spec.Options) []string {
	width, height := o.WindowSize()
	flags := []string{fmt.Sprintf("--window-size=%d,%d", width, height)}
	if o.Headless {
		flags = append(flags, fmt.Sprintf("--screen-info={%dx%d}", width, height))
	}
	return flags
}

// mergeLists joins the repeats of each flag that takes a list, so that a configured one adds to ours instead of replacing it.
func mergeLists(flags []string) (merged []string) {
	const enable, disable = "--enable-features", "--disable-features"
	lists := map[string][]string{}
	for _, flag := range flags {
		name, value, _ := strings.Cut(flag, "=")
		if name != enable && name != disable && name != "--blink-settings" {
			merged = append(merged, flag)
			continue
		}
		items := strings.FieldsFunc(value, func(r rune) bool { return r == ',' })
		if name == enable { // Chromium lets disabling win, whatever the order
			lists[disable] = slices.DeleteFunc(lists[disable], func(feature string) bool { return slices.Contains(items, feature) })
		}
		lists[name] = append(lists[name], items...)
	}
	for _, name := range []string{enable, disable, "--blink-settings"} {
		if len(lists[name]) > 0 {
			merged = append(merged, name+"="+strings.Join(lists[name], ","))
		}
	}
	return merged
}

// Variables returns what to set in a browser's environment. The language variables are set together, and so are
// the proxy variables, so that the broker's own values never mix with a caller's. An empty value counts as unset.
func Variables(s spec.Spec) map[string]string {
	env, variables := s.Env, map[string]string{}
	if s.Timezone != "" {
		env.TZ = s.Timezone
	}
	if env.TZ != "" {
		variables["TZ"] = env.TZ
	}
	if s.Locale != "" { // on Linux, Chromium ignores --lang and reads this
		variables["LANGUAGE"] = strings.ReplaceAll(s.Locale, "-", "_")
	} else if env.Language+env.LCAll+env.LCMessages+env.Lang != "" {
		variables["LANGUAGE"], variables["LC_ALL"], variables["LC_MESSAGES"], variables["LANG"] = env.Language, env.LCAll, env.LCMessages, env.Lang
	}
	if env.HTTPProxy+env.HTTPSProxy+env.AllProxy != "" {
		for name, value := range map[string]string{"http_proxy": env.HTTPProxy, "https_proxy": env.HTTPSProxy, "all_proxy": env.AllProxy, "no_proxy": env.NoProxy} {
			variables[name], variables[strings.ToUpper(name)] = value, value
		}
	}
	return variables
}
