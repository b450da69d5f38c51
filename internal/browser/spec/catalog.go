package spec

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/offstage-dev/offstage/internal/util/text"
	"github.com/offstage-dev/offstage/protocol"
)

// Placement says where an allocator's browsers run, which decides the options that it can honor.
type Placement int

const (
	// Local browsers are processes on the broker's machine, and take every option.
	Local Placement = iota
	// Container browsers take flags and variables, but cannot reach the broker's files or its loopback address.
	Container
	// External browsers are started by somebody else, and take no options.
	External
)

// Preset is a [preset.NAME] table in config.toml.
type Preset struct {
	Path       string
	Args       []string
	Extensions []string
}

// Catalog describes the browsers that a broker can start.
type Catalog struct {
	Allocator string // its name, for messages
	Placement Placement
	// FixedTimezone says that browsers always use the system's time zone, as they do on Windows.
	FixedTimezone bool
	// NoFirefox says that the system cannot lend Firefox.
	NoFirefox bool
	// Args is the browser-arg setting, which is for Chromium.
	Args    []string
	Presets map[string]Preset
}

// Request is a browser request that has been checked against a Catalog. It is stored with an on-demand lease.
type Request struct {
	Spec
	Logins Logins `json:"-"`
	// Warnings name the preferences that had to be left out of the Spec.
	Warnings []string `json:"warnings,omitempty"`
	// ScreenNamed says that the request named the browser's screen. Otherwise Screen is only a preference.
	ScreenNamed bool `json:"screen_named,omitempty"`
}

// NeedsLogins reports whether one of the browser's proxies has a password.
func (s Spec) NeedsLogins() bool {
	return slices.ContainsFunc(s.Proxies(), func(proxy *string) bool { return WithoutLogin(*proxy) != *proxy })
}

var (
	timezonePattern = text.Pattern(`^[A-Za-z][A-Za-z0-9_+-]{0,30}(/[A-Za-z0-9_+-]{1,30}){0,2}$`)
	localePattern   = text.Pattern(`^([A-Za-z]{2,3})(?:[-_]([A-Za-z]{4}))?(?:[-_]([A-Za-z]{2}|[0-9]{3}))?(?:\.[A-Za-z0-9-]{1,20})?$`)
)

// Resolve checks a request's options, and adds those of its preferences that can be honored.
// The request's screen and desktopScreen must each be empty or already have the form WxH.
func (c Catalog) Resolve(b protocol.BrowserRequest, desktopScreen string) (Request, *protocol.Error) {
	r := Request{Logins: Logins{}, ScreenNamed: b.Screen != ""}
	r.Options = Options{Headless: b.Headless, Timezone: b.Timezone, Screen: b.Screen}
	if err := c.addEngine(&r, b); err != nil {
		return r, err
	}
	if b.Timezone != "" && !timezonePattern().MatchString(b.Timezone) {
		return r, protocol.Errorf(protocol.BadRequest, "timezone %.40q is not the name of a time zone, such as Asia/Tokyo", b.Timezone)
	}
	if r.Locale = languageTag(b.Locale); r.Locale == "" && b.Locale != "" {
		return r, protocol.Errorf(protocol.BadRequest, "locale %.40q is not a language tag, such as de or pt-BR", b.Locale)
	}
	if b.Proxy != "" {
		proxy, err := ParseProxy(b.Proxy)
		if err != nil {
			return r, protocol.Errorf(protocol.BadRequest, "the proxy's URL cannot be used: %v", err)
		}
		if err := c.checkProxy(proxy); err != nil {
			return r, protocol.Errorf(protocol.Unsupported, "the proxy cannot be used: %v", err)
		}
		r.Proxy = r.Logins.conceal(*proxy)
	}
	if err := c.addPreset(&r, b.Preset); err != nil {
		return r, err
	}
	if c.Placement == External && r.Details() != "" {
		return r, protocol.Errorf(protocol.Unsupported, "the %s allocator does not start its browsers, so it cannot give one %s", c.Allocator, r.Details())
	}
	if c.FixedTimezone && r.Timezone != "" {
		return r, protocol.Errorf(protocol.Unsupported, "browsers on this system always use its own time zone, so timezone cannot be set; emulate one in your client instead")
	}
	c.addPreferences(&r, b.Env, desktopScreen)
	if r.Screen == DefaultScreen {
		r.Screen = ""
	}
	return r, nil
}

// languageTag formats a locale as a canonical language tag, or returns "" if the locale is invalid. It also accepts
// forms like de_DE.UTF-8.
func languageTag(locale string) string {
	parts := localePattern().FindStringSubmatch(locale)
	if parts == nil {
		return ""
	}
	tag, script, region := strings.ToLower(parts[1]), parts[2], parts[3]
	if script != "" {
		tag += "-" + strings.ToUpper(script[:1]) + strings.ToLower(script[1:])
	}
	if region != "" {
		tag += "-" + strings.ToUpper(region)
	}
	return tag
}

// checkProxy returns an error if this catalog's browsers cannot use the proxy.
func (c Catalog) checkProxy(proxy *url.URL) error {
	switch {
	case c.Placement == External:
		return fmt.Errorf("the %s allocator does not start its browsers", c.Allocator)
	case c.Placement == Container && proxy.User != nil:
		return fmt.Errorf("the %s allocator cannot give a container a proxy's password without showing it to the engine's other users", c.Allocator)
	case c.Placement == Container && isLoopback(proxy):
		return errors.New("a browser in a container cannot reach this machine's loopback address; give an address that the container can reach")
	}
	return nil
}

func (c Catalog) addPreset(r *Request, name string) *protocol.Error {
	preset, found := c.Presets[name]
	switch {
	case name == "":
		return nil
	case !found && len(c.Presets) == 0:
		return protocol.Errorf(protocol.BadRequest, "there is no preset %.40q; add a [preset.NAME] table to config.toml, then run `offstage restart`", name)
	case !found:
		return protocol.Errorf(protocol.BadRequest, "there is no preset %.40q; the broker has %s, and reads config.toml again at `offstage restart`",
			name, strings.Join(slices.Sorted(maps.Keys(c.Presets)), ", "))
	case c.Placement == Container && preset.Path != "":
		return protocol.Errorf(protocol.Unsupported, "preset %s has a browser-path, which the %s allocator cannot use: the image decides which browser runs", name, c.Allocator)
	case c.Placement == Container && len(preset.Extensions) > 0:
		return protocol.Errorf(protocol.Unsupported, "preset %s has extensions, which the %s allocator cannot load; put them in the image, and name them in browser-arg", name, c.Allocator)
	}
	r.Preset, r.PresetDigest = name, digest(fmt.Sprintf("%q", preset))
	return nil
}

// ArgsFor returns the flags that the broker's settings add for a browser with the given options.
func (c Catalog) ArgsFor(o Options) []string {
	if o.Engine != Chromium {
		c.Args = nil
	}
	return slices.Concat(c.Args, c.Presets[o.Preset].Args)
}
