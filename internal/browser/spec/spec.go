// Package spec describes the browser that a lease asks for. Like the lease machine that uses it, it does no I/O.
package spec

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/offstage-dev/offstage/protocol"
)

// DefaultScreen is the size of a browser's screen when the request names none.
const DefaultScreen = "1280x1024"

// Spec is everything that is fixed when a browser starts. Two throwaways with equal Specs are interchangeable.
// The zero value is a headed browser with the broker's defaults. Its JSON names are stored, so they must not change.
type Spec struct {
	Options
	// Env holds the variables that were inherited from whoever first asked for the browser.
	Env protocol.BrowserEnv `json:"env,omitzero"`
}

// Options are the part of a Spec that a request names explicitly. A profile's browser is restarted when they differ.
//
// Here and in Spec.Env, a proxy's URL has a digest in place of its user name and password. See [Logins].
type Options struct {
	Engine   Engine `json:"engine,omitempty"`
	Headless bool   `json:"headless,omitempty"`
	Timezone string `json:"timezone,omitempty"`
	Locale   string `json:"locale,omitempty"`
	Proxy    string `json:"proxy,omitempty"`
	Screen   string `json:"screen,omitempty"` // WxH, or "" for DefaultScreen
	Preset   string `json:"preset,omitempty"`
	// PresetDigest changes when the preset is edited, so that a browser with the old settings is not lent for the new ones.
	PresetDigest string `json:"preset_digest,omitempty"`
	// Wayland puts a headed browser on a Wayland desktop, whose scale is Scale, or 1 if that is 0.
	Wayland bool    `json:"wayland,omitempty"`
	Scale   float64 `json:"scale,omitempty"`
	// Confined is set by the broker for a member's browser, which must not be able to reach other browsers.
	Confined bool `json:"confined,omitempty"`
}

// Size returns the width and height of the browser's screen.
func (o Options) Size() (width, height int) {
	w, h, _ := strings.Cut(cmp.Or(o.Screen, DefaultScreen), "x")
	width, _ = strconv.Atoi(w)
	height, _ = strconv.Atoi(h)
	return width, height
}

// WindowSize returns the size of a window that fills the screen. Unlike the screen's, it is not in pixels if there is a scale.
func (o Options) WindowSize() (width, height int) {
	width, height = o.Size()
	scale := cmp.Or(o.Scale, 1)
	return int(float64(width) / scale), int(float64(height) / scale)
}

// Mode returns "headed" or "headless".
func (o Options) Mode() string {
	if o.Headless {
		return "headless"
	}
	return "headed"
}

// Details lists the options other than the mode, as in "timezone Asia/Tokyo, locale de". It shows no credentials.
func (o Options) Details() string {
	var parts []string
	for _, option := range [][2]string{
		{"engine", string(o.Engine)}, {"timezone", o.Timezone}, {"locale", o.Locale}, {"proxy", WithoutLogin(o.Proxy)}, {"screen", o.Screen}, {"preset", o.Preset},
	} {
		if option[1] != "" {
			parts = append(parts, option[0]+" "+option[1])
		}
	}
	if o.Wayland {
		parts = append(parts, fmt.Sprint("Wayland at scale ", cmp.Or(o.Scale, 1)))
	}
	return strings.Join(parts, ", ")
}

// Describe names the browser in a message, as in "a headless browser with locale de".
func (o Options) Describe() string {
	if details := o.Details(); details != "" {
		return fmt.Sprintf("a %s browser with %s", o.Mode(), details)
	}
	return fmt.Sprintf("a %s browser", o.Mode())
}

// Proxies returns a pointer to each of the Spec's proxy URLs that is set.
func (s *Spec) Proxies() (set []*string) {
	for _, proxy := range []*string{&s.Proxy, &s.Env.HTTPProxy, &s.Env.HTTPSProxy, &s.Env.AllProxy} {
		if *proxy != "" {
			set = append(set, proxy)
		}
	}
	return set
}
