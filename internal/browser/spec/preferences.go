package spec

import (
	"fmt"
	"slices"
	"strings"

	"github.com/offstage-dev/offstage/internal/util/text"
	"github.com/offstage-dev/offstage/protocol"
)

// A preference is something that a request did not ask for by name: one of its caller's variables, or the size of its
// desktop. A preference never causes a refusal, and gives way to the request's options and to the broker's browser-arg.

// ProxyFlags and languageFlags are the Chromium flags that decide the same things as the proxy and language variables.
var (
	ProxyFlags    = []string{"--proxy-server", "--no-proxy-server", "--proxy-pac-url", "--proxy-auto-detect"}
	languageFlags = []string{"--lang", "--accept-lang"}
)

// These patterns admit no absolute path and no "..", because a request never names a file.
var (
	tzPattern       = text.Pattern(`^:?[A-Za-z<](?:\.?[A-Za-z0-9_+<>,:/-]){0,100}$`)
	languagePattern = text.Pattern(`^[A-Za-z][A-Za-z0-9_.@:-]{0,200}$`)
)

// IsFlag reports whether a command-line argument is one of the named flags, with or without a value.
func IsFlag(arg string, names ...string) bool {
	name, _, _ := strings.Cut(arg, "=")
	return slices.Contains(names, name)
}

func (c Catalog) addPreferences(r *Request, env protocol.BrowserEnv, desktopScreen string) {
	configured := func(flags []string) bool {
		return slices.ContainsFunc(c.ArgsFor(r.Options), func(arg string) bool { return IsFlag(arg, flags...) })
	}
	if r.Proxy == "" && env.HTTPProxy+env.HTTPSProxy+env.AllProxy != "" {
		if configured(ProxyFlags) {
			r.warn("the browser does not use your proxy variables, because the broker's browser-arg chooses its proxy")
		} else {
			c.inheritProxies(r, env)
		}
	}
	if c.Placement == External {
		return
	}
	if !r.ScreenNamed {
		r.Screen = desktopScreen
	}
	if r.Timezone == "" && tzPattern().MatchString(env.TZ) {
		r.Env.TZ = env.TZ
	}
	if r.Locale == "" && !configured(languageFlags) {
		valid := func(value string) string { return languagePattern().FindString(value) }
		r.Env.Language, r.Env.LCAll, r.Env.LCMessages, r.Env.Lang = valid(env.Language), valid(env.LCAll), valid(env.LCMessages), valid(env.Lang)
	}
}

func (c Catalog) inheritProxies(r *Request, env protocol.BrowserEnv) {
	inherit := func(name, value string) string {
		if value == "" {
			return ""
		}
		proxy, err := ParseProxy(value)
		if err == nil {
			err = c.checkProxy(proxy)
		}
		if err != nil {
			r.warn("the browser does not use the proxy in $%s: %v", name, err)
			return ""
		}
		return r.Logins.conceal(*proxy)
	}
	r.Env.HTTPProxy, r.Env.HTTPSProxy, r.Env.AllProxy = inherit("http_proxy", env.HTTPProxy), inherit("https_proxy", env.HTTPSProxy), inherit("all_proxy", env.AllProxy)
	if len(r.Proxies()) > 0 {
		r.Env.NoProxy = withoutLoopback(strings.ReplaceAll(env.NoProxy, "\x00", "")) // no variable can hold a NUL
	}
}

// withoutLoopback removes the entries that an outer lease may have added to a no_proxy list, so that a nested
// request asks for the same browser as any other. Chromium bypasses loopback anyway, unless the list says "<-loopback>".
func withoutLoopback(list string) string {
	if strings.Contains(list, "<-loopback>") {
		return list
	}
	return strings.Join(slices.DeleteFunc(strings.Split(list, ","), func(entry string) bool {
		return entry == "" || entry == "127.0.0.1" || entry == "localhost"
	}), ",")
}

func (r *Request) warn(format string, args ...any) {
	r.Warnings = append(r.Warnings, fmt.Sprintf(format, args...))
}

// Accepts reports whether a profile's running browser can serve the request without a restart.
// A retained browser cannot be restarted, so it is also accepted with any size of screen, unless the request names one.
func (r Request) Accepts(running Spec, retained bool) bool {
	if retained && !r.ScreenNamed {
		running.Screen = r.Screen
	}
	return r.Options == running.Options
}

// WarningsFor returns the request's warnings, and one for each important preference that the browser it was given lacks.
func (r Request) WarningsFor(given Spec) []string {
	r.Warnings = slices.Clone(r.Warnings)
	if r.Screen != given.Screen {
		width, height := given.Size()
		r.warn("the profile's browser is retained, so its screen stays at %dx%d", width, height)
	}
	if proxyVariables(r.Env) != proxyVariables(given.Env) {
		uses := "no proxy"
		if proxies := given.Proxies(); len(proxies) > 0 {
			uses = "the proxy " + WithoutLogin(*proxies[0])
		}
		r.warn("the profile's browser was already running with other proxy variables than yours, and uses %s; "+
			"to change that, give --proxy or stop the browser with `offstage end`", uses)
	}
	return r.Warnings
}

func proxyVariables(env protocol.BrowserEnv) [4]string {
	return [...]string{env.HTTPProxy, env.HTTPSProxy, env.AllProxy, env.NoProxy}
}

// Key identifies the options that the request named, other than the mode. It is "" if it named none.
func (r Request) Key() string {
	o := r.Options
	if !r.ScreenNamed {
		o.Screen = ""
	}
	return o.Details()
}
