package cli

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/pflag"

	"github.com/offstage-dev/offstage/internal/browser/inherit"
	"github.com/offstage-dev/offstage/internal/browser/spec"
	"github.com/offstage-dev/offstage/protocol"
)

// browserFlags are the flags of run that ask for a browser.
type browserFlags struct {
	protocol.BrowserRequest
	wanted, firefox bool
}

func (f *browserFlags) register(flags *pflag.FlagSet) {
	flags.BoolVar(&f.wanted, "browser", false, "lease a throwaway browser, at $OFFSTAGE_CDP_URL")
	flags.BoolVar(&f.firefox, "firefox", false, "lease Firefox instead of Chromium, at $OFFSTAGE_BIDI_WS and $OFFSTAGE_MARIONETTE_PORT")
	flags.StringVar(&f.Profile, "profile", "", "lease the browser that keeps its logins under `NAME`")
	flags.BoolVar(&f.Copy, "copy", false, "take a throwaway with the profile's logins, and leave the profile alone")
	flags.BoolVar(&f.Headless, "headless", false, "lease a headless browser")
	flags.BoolVar(&f.Retain, "retain", false, "keep the profile's browser running afterwards, with its tabs open")
	flags.BoolVar(&f.OnDemand, "on-demand", false, "take the browser at the first connection, and park it while it is quiet")
	flags.StringVar(&f.Timezone, "timezone", "", "the browser's time `ZONE`, such as Asia/Tokyo (default: $TZ)")
	flags.StringVar(&f.Locale, "locale", "", "the browser's language, as a `TAG` such as de-DE (default: $LANG and its relatives)")
	flags.StringVar(&f.Proxy, "proxy", "", "the `URL` of the browser's proxy (default: $OFFSTAGE_PROXY, or $http_proxy and its relatives)")
	flags.StringVar(&f.Preset, "preset", "", "start the browser as the table [preset.`NAME`] in config.toml says")
}

// addTo checks the flags and, if they ask for a browser, adds it to the request. If the lease cannot have a
// desktop, the request's screen size is applied to the browser instead.
func (f *browserFlags) addTo(r *protocol.LeaseRequest, noDesktop bool, given func(flag string) bool) error {
	if f.firefox {
		f.Engine = protocol.Firefox
	}
	switch badName := profileNames(nil, []string{f.Profile}); {
	case given("profile") && badName != nil:
		return badName
	case (f.Copy || f.Retain) && f.Profile == "":
		return errors.New("--copy and --retain need --profile")
	case f.OnDemand && f.Retain:
		return errors.New("--on-demand cannot go with --retain, because a retained browser is never stopped")
	case !f.wanted && f.BrowserRequest == (protocol.BrowserRequest{}):
		return nil
	}
	if r.Browser = &f.BrowserRequest; noDesktop {
		f.Screen, r.Screen = r.Screen, ""
	}
	if !given("url") { // this machine's proxy and settings may not be valid on a remote one
		f.Env = inherit.BrowserEnv()
	}
	var err error
	if f.Proxy, err = proxyWithLogin(f.Proxy); err != nil {
		return err
	}
	if name := inherit.OmittedProxy(); name != "" && f.Proxy == "" && !given("url") {
		fmt.Fprintf(os.Stderr, "offstage: warning: $%s is not passed on to the browser; give --proxy, or a preset with --proxy-pac-url\n", name)
	}
	return nil
}

// proxyWithLogin returns the proxy that --proxy or else OFFSTAGE_PROXY names. If its URL has no
// credentials, they come from the first of the proxy variables that names the same host and port.
func proxyWithLogin(flag string) (string, error) {
	source, raw := "--proxy", flag
	if flag == "" {
		source, raw = "OFFSTAGE_PROXY", os.Getenv("OFFSTAGE_PROXY")
	}
	if raw == "" {
		return "", nil
	}
	proxy, err := spec.ParseProxy(raw)
	if err != nil {
		return "", fmt.Errorf("%s: %w", source, err)
	}
	if proxy.User != nil && flag != "" {
		return "", errors.New("--proxy must not include a password, because other users can read a command line; put the whole URL in OFFSTAGE_PROXY instead")
	}
	for _, name := range []string{"OFFSTAGE_PROXY", "https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"} {
		if other, err := spec.ParseProxy(os.Getenv(name)); err == nil && proxy.User == nil && other.Host == proxy.Host {
			proxy.User = other.User
		}
	}
	return proxy.String(), nil
}
