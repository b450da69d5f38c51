package client

import (
	"errors"
	"fmt"
	"slices"

	"github.com/offstage-dev/offstage/internal/util/text"
	"github.com/offstage-dev/offstage/protocol"
)

// supports returns an error if the broker lacks a feature that r needs. A broker ignores fields that it does
// not know, so it would otherwise grant only part of the request.
func (c *Client) supports(r protocol.LeaseRequest) error {
	for _, need := range []struct {
		feature, what string
		asked         bool
	}{
		{"browser", "browsers", r.Browser != nil},
		{"browser-options", "choice of time zone, locale, proxy, screen or preset for a browser", hasOptions(r.Browser)},
		{"firefox", "Firefox", r.Browser != nil && r.Browser.Engine != "" && r.Browser.Engine != protocol.Chromium},
		{"clear", "option to clear a desktop when its lease ends", r.Clear},
		{"on-demand", "browsers on demand", r.Browser != nil && r.Browser.OnDemand},
		{"names", "names for leases", r.Name != ""},
		{"open", "leases without a command", r.Open},
		{"ports", "count of ports", r.Ports > 0},
		{"stable-ports", "stable ports", r.StablePorts != nil},
		{"dpi", "choice of resolution for a desktop", r.DPI != 0},
		{"priority", "priorities or wait timeouts", r.Priority != "" || r.WaitMS > 0},
		{"env", "choice of desktop", r.Desktop != nil && !*r.Desktop || r.Screen != "" || r.WM || r.Log},
		{"wayland", "Wayland desktops", r.DesktopKind != "" && r.DesktopKind != protocol.X11 || r.Scale != 0},
	} {
		if need.asked && !slices.Contains(c.hello.Features, need.feature) {
			return c.outdated(protocol.Unsupported, "has no "+need.what)
		}
	}
	return nil
}

func hasOptions(b *protocol.BrowserRequest) bool {
	return b != nil && b.Timezone+b.Locale+b.Proxy+b.Screen+b.Preset != ""
}

// ignoredPreferences returns the warnings that a broker would give about a request, if it were new enough to understand it.
func (c *Client) ignoredPreferences(r protocol.LeaseRequest) []string {
	if b := r.Browser; b == nil || b.Env.HTTPProxy+b.Env.HTTPSProxy+b.Env.AllProxy == "" || slices.Contains(c.hello.Features, "browser-options") {
		return nil
	}
	return []string{c.outdated(protocol.Unsupported, "cannot give a browser your proxy variables").Message}
}

// explain adds advice on replacing the broker to an unknown-op error. It returns other errors unchanged.
func (c *Client) explain(op string, err error) error {
	if errors.Is(err, protocol.UnknownOp) {
		return c.outdated(protocol.UnknownOp, fmt.Sprintf("has no op %.40q", op))
	}
	return err
}

func (c *Client) outdated(code protocol.Code, lack string) *protocol.Error {
	remedy := "run `offstage restart`, which loses no held lease"
	if !slices.Contains(c.hello.Features, "restart") {
		remedy = "it cannot hand its leases over, so run `offstage stop` when they have ended"
	}
	return protocol.Errorf(code, "the running broker (version %s) %s; if it is older than this program, %s", text.Clip(c.hello.Version, 60), lack, remedy)
}
