// Package config reads the broker's settings. A flag overrides its environment variable, which overrides config.toml.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/offstage-dev/offstage/internal/browser/spec"
	"github.com/offstage-dev/offstage/internal/system/home"
	"github.com/offstage-dev/offstage/internal/util/text"
)

// Settings is a broker's complete configuration.
type Settings struct {
	Paths home.Paths
	Rules Rules
	Log   string // "" for none

	// IdleExit is how long an automatically started broker keeps running while it is unused. Zero means forever.
	IdleExit time.Duration

	HTTP string // host:port, or "" to choose one
	// CDPAddrUsers names the users whom cdp_addr admits in addition to the usual ones.
	CDPAddrUsers []string

	XvfbPath    string
	BrowserPath string
	FirefoxPath string

	Allocators
	Remote
}

// Rules holds the settings that the broker passes to the lease state machine. The fields have the same meanings as
// those of lease.Config. This package does not use that type, because offstage would then link the state machine.
type Rules struct {
	Max                 int
	Prefix              string
	FirstPort, LastPort int
	Spares              int

	Browsers      int
	IdleTTL       time.Duration
	ParkAfter     time.Duration
	SweepInterval time.Duration
	WaitTimeout   time.Duration
	StartTimeout  time.Duration
	Catalog       spec.Catalog
	Fixed         bool
	BrowsersOnly  bool
	TrustMembers  bool
}

// Ports formats the port range as it appears in status.
func (s Settings) Ports() string {
	if s.Rules.FirstPort == 0 {
		return ""
	}
	return fmt.Sprintf("%d-%d", s.Rules.FirstPort, s.Rules.LastPort)
}

// setting defines one setting. Its flag, environment variable, config.toml key and help text are all derived
// from this definition.
type setting struct {
	name         string // --name, OFFSTAGE_NAME, and name in config.toml
	value        string // the placeholder for the value in the help text, or "" for a flag that takes none
	defaultValue string
	help         string
	set          func(s *Settings, value string) error
	// resolve, if set, rewrites a value so that it does not depend on the working folder.
	resolve func(dir, value string) string
	// repeatable means that the flag can be repeated, and that the value in config.toml can be a list.
	repeatable bool
	// aliasMS names another system's variable that gives the value in milliseconds. It applies only if no
	// flag, offstage variable or config.toml sets the value.
	aliasMS string
	// secret keeps the value out of messages, and off the command line of a broker that we start.
	secret bool
	// alias is like aliasMS, but the variable's value has the same format as the setting's.
	alias string
}

var settings = []setting{
	{name: "pipe", value: "NAME", help: "the socket or pipe to serve: a name, or a full path",
		set: func(*Settings, string) error { return nil }}, // home.Locate has already handled it
	{name: "prefix", value: "TEXT", defaultValue: defaultPrefix, help: "desktops are named TEXT1, TEXT2 and so on",
		set: func(s *Settings, v string) error {
			if s.Rules.Prefix = v; v == "" || strings.Contains(v, `\`) {
				return errors.New("it must not be empty or have a backslash")
			}
			return nil
		}},
	{name: "max", value: "N", defaultValue: "32", help: "the most slots, and so desktops, up to 256",
		set: func(s *Settings, v string) error { return number(&s.Rules.Max, v, 1, 256) }},
	{name: "ports", value: "A-B", defaultValue: defaultPorts, help: "the ports to lease, or none", set: setPorts},
	{name: "log", value: "FILE", help: "the log, - for standard error, or none", resolve: logPath,
		set: func(s *Settings, v string) error {
			if s.Log = v; v == "none" {
				s.Log = ""
			}
			return nil
		}},
	{name: "spares", value: "N", defaultValue: "1", help: "clean desktops, and throwaway browsers, to keep ready",
		set: func(s *Settings, v string) error { return number(&s.Rules.Spares, v, 0, 256) }},
	{name: "browsers", value: "N", defaultValue: "4", help: "the most browsers at once",
		set: func(s *Settings, v string) error { return number(&s.Rules.Browsers, v, 1, 100_000) }},
	{name: "idle-ttl", value: "TIME", defaultValue: "10m", help: "how long an unused browser or Linux desktop stays up", aliasMS: "PDPP_NEKO_IDLE_TTL_MS",
		set: func(s *Settings, v string) error { return duration(&s.Rules.IdleTTL, v) }},
	{name: "park-after", value: "TIME", defaultValue: "1m", help: "how long an on-demand lease's browser must be quiet before it is parked for a waiter",
		set: func(s *Settings, v string) error { return duration(&s.Rules.ParkAfter, v) }},
	{name: "idle-exit", value: "TIME", defaultValue: "30m", help: "how long an unneeded broker that was started automatically stays, or 0 for ever (not on Windows)",
		set: setIdleExit},
	{name: "sweep-interval", value: "TIME", defaultValue: "30s", help: "how often browsers are checked against their allocator", aliasMS: "PDPP_NEKO_LEASE_SWEEP_INTERVAL_MS",
		set: func(s *Settings, v string) error { return duration(&s.Rules.SweepInterval, v) }},
	{name: "wait-timeout", value: "TIME", defaultValue: "5m", help: "how long a request may queue for a browser",
		set: func(s *Settings, v string) error { return duration(&s.Rules.WaitTimeout, v) }},
	{name: "start-timeout", value: "TIME", defaultValue: "2m", help: "how long a desktop or a browser may take to start",
		set: func(s *Settings, v string) error { return duration(&s.Rules.StartTimeout, v) }},
	{name: "xvfb-path", value: "FILE", help: "the X server, if not Xvfb on PATH", resolve: program,
		set: func(s *Settings, v string) error { s.XvfbPath = v; return nil }},
	{name: "browser-path", value: "FILE", help: "the browser, if not the Chromium, Chrome or Edge that is installed", resolve: program,
		set: func(s *Settings, v string) error { s.BrowserPath = v; return nil }},
	{name: "firefox-path", value: "FILE", help: "the Firefox, if not the one that is installed", resolve: program,
		set: func(s *Settings, v string) error { s.FirefoxPath = v; return nil }},
	{name: "browser-arg", value: "FLAG", help: "one more flag for every Chromium (repeatable)", repeatable: true,
		set: func(s *Settings, v string) error {
			s.Rules.Catalog.Args = append(s.Rules.Catalog.Args, v)
			return nil
		}},
	{name: "http", value: "HOST:PORT", help: "where to serve HTTP (default: a free loopback port, kept across restarts)", set: setHTTP},
}

func (o setting) variable() string {
	return "OFFSTAGE_" + strings.ToUpper(strings.ReplaceAll(o.name, "-", "_"))
}

// quote formats a value for a message, hiding it if it is a secret.
func (o setting) quote(value string) string {
	if o.secret {
		return "(not shown)"
	}
	return strconv.Quote(value)
}

func find(name string) (setting, bool) {
	for _, o := range settings {
		if o.name == name {
			return o, true
		}
	}
	return setting{}, false
}

var digits = text.Pattern(`^[0-9]{1,6}$`)

func number(into *int, v string, lowest, highest int) error {
	n, _ := strconv.Atoi(v)
	if !digits().MatchString(v) || n < lowest || n > highest {
		return fmt.Errorf("it must be a whole number from %d to %d", lowest, highest)
	}
	*into = n
	return nil
}

func duration(into *time.Duration, v string) error {
	d, err := time.ParseDuration(v)
	if err != nil || d <= 0 {
		return errors.New("it must be a length of time with its unit, such as 500ms, 90s or 10m")
	}
	*into = d
	return nil
}

func setIdleExit(s *Settings, v string) (err error) {
	if s.IdleExit, err = time.ParseDuration(v); err != nil || s.IdleExit < 0 {
		return errors.New("it must be 0, or a length of time with its unit, such as 90s or 30m")
	}
	return nil
}

func setPorts(s *Settings, v string) error {
	r := &s.Rules
	if v == "none" {
		r.FirstPort, r.LastPort = 0, 0
		return nil
	}
	first, last, _ := strings.Cut(v, "-")
	if number(&r.FirstPort, first, 1024, 65535) != nil || number(&r.LastPort, last, r.FirstPort, 65535) != nil {
		return errors.New("it must be none, or A-B with 1024 <= A <= B <= 65535")
	}
	return nil
}

func setHTTP(s *Settings, v string) error {
	host, port, err := net.SplitHostPort(v)
	if digits().MatchString(v) {
		port, err = v, nil
	}
	if err != nil || number(new(int), port, 0, 65535) != nil {
		return errors.New("it must be PORT or HOST:PORT, such as 127.0.0.1:7400")
	}
	s.HTTP = net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port) // other machines can connect only if a host such as 0.0.0.0 is given
	return nil
}

// absolute resolves a path against dir. It expands a leading ~, because no shell expands the values in
// config.toml or in a service's environment.
func absolute(dir, path string) string {
	if path = home.Expand(path); path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// program is like absolute, but leaves a bare name unchanged so that it is looked up on PATH.
func program(dir, path string) string {
	if filepath.Base(path) == path {
		return path
	}
	return absolute(dir, path)
}

func logPath(dir, value string) string {
	if value == "none" || value == "-" {
		return value
	}
	return absolute(dir, value)
}
