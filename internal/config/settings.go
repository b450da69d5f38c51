// Package config reads the broker's settings. A flag beats its variable, which beats config.toml.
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

	"github.com/offstage-dev/offstage/internal/home"
	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/internal/text"
)

// Settings are all that a broker is told.
type Settings struct {
	Paths home.Paths
	Rules lease.Config
	Log   string // "" for none

	HTTP string // host:port, or "" to choose one

	XvfbPath    string
	BrowserPath string
	BrowserArgs []string

	Allocators
	Remote
}

// Ports spells the range of ports as status does.
func (s Settings) Ports() string {
	if s.Rules.FirstPort == 0 {
		return ""
	}
	return fmt.Sprintf("%d-%d", s.Rules.FirstPort, s.Rules.LastPort)
}

// setting is one row of the table from which flags, variables, keys and help all come.
type setting struct {
	name  string // --name, OFFSTAGE_NAME, and name in config.toml
	value string // how help shows its value
	usual string
	help  string
	set   func(s *Settings, value string) error
	// resolve makes a value mean the same from any working folder.
	resolve func(dir, value string) string
	// many lets it be repeated, and be a list in config.toml.
	many bool
	// inMS is another system's variable, in milliseconds, that counts where no source of ours has the setting.
	inMS string
	// secret keeps its value out of messages, and out of the arguments of a broker that is started.
	secret bool
	// alias is another system's variable that counts likewise, and is spelled as ours is.
	alias string
}

var settings = []setting{
	{name: "pipe", value: "NAME", help: "the socket or pipe to serve: a name, or a full path",
		set: func(*Settings, string) error { return nil }}, // home.Locate has read it
	{name: "prefix", value: "TEXT", usual: usualPrefix, help: "desktops are named TEXT1, TEXT2 and so on",
		set: func(s *Settings, v string) error {
			if s.Rules.Prefix = v; v == "" || strings.Contains(v, `\`) {
				return errors.New("it must not be empty or have a backslash")
			}
			return nil
		}},
	{name: "max", value: "N", usual: "32", help: "the most slots, and so desktops, up to 256",
		set: func(s *Settings, v string) error { return number(&s.Rules.Max, v, 1, 256) }},
	{name: "ports", value: "A-B", usual: usualPorts, help: "the ports to lease, or none", set: setPorts},
	{name: "log", value: "FILE", help: "the log, - for standard error, or none", resolve: logPath,
		set: func(s *Settings, v string) error {
			if s.Log = v; v == "none" {
				s.Log = ""
			}
			return nil
		}},
	{name: "spares", value: "N", usual: "1", help: "clean desktops, and throwaway browsers, to keep ready",
		set: func(s *Settings, v string) error { return number(&s.Rules.Spares, v, 0, 256) }},
	{name: "browsers", value: "N", usual: "4", help: "the most browsers at once",
		set: func(s *Settings, v string) error { return number(&s.Rules.Browsers, v, 1, 100_000) }},
	{name: "idle-ttl", value: "TIME", usual: "10m", help: "how long an unused browser stays up", inMS: "PDPP_NEKO_IDLE_TTL_MS",
		set: func(s *Settings, v string) error { return duration(&s.Rules.IdleTTL, v) }},
	{name: "sweep-interval", value: "TIME", usual: "30s", help: "how often browsers are checked against their allocator", inMS: "PDPP_NEKO_LEASE_SWEEP_INTERVAL_MS",
		set: func(s *Settings, v string) error { return duration(&s.Rules.SweepInterval, v) }},
	{name: "wait-timeout", value: "TIME", usual: "5m", help: "how long a request may queue for a browser",
		set: func(s *Settings, v string) error { return duration(&s.Rules.WaitTimeout, v) }},
	{name: "start-timeout", value: "TIME", usual: "2m", help: "how long a desktop or a browser may take to start",
		set: func(s *Settings, v string) error { return duration(&s.Rules.StartTimeout, v) }},
	{name: "xvfb-path", value: "FILE", help: "the X server, if not Xvfb on PATH", resolve: program,
		set: func(s *Settings, v string) error { s.XvfbPath = v; return nil }},
	{name: "browser-path", value: "FILE", help: "the browser, if not the Chromium, Chrome or Edge that is installed", resolve: program,
		set: func(s *Settings, v string) error { s.BrowserPath = v; return nil }},
	{name: "browser-arg", value: "FLAG", help: "one more flag for every browser (repeatable)", many: true,
		set: func(s *Settings, v string) error { s.BrowserArgs = append(s.BrowserArgs, v); return nil }},
	{name: "http", value: "HOST:PORT", help: "where to serve HTTP (default: a free loopback port, kept across restarts)", set: setHTTP},
}

func (o setting) variable() string {
	return "OFFSTAGE_" + strings.ToUpper(strings.ReplaceAll(o.name, "-", "_"))
}

// quote spells a value for a message.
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

func number(into *int, v string, least, most int) error {
	n, _ := strconv.Atoi(v)
	if !digits().MatchString(v) || n < least || n > most {
		return fmt.Errorf("it must be a whole number from %d to %d", least, most)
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
	s.HTTP = net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port) // other machines are let in only by name, as 0.0.0.0
	return nil
}

func absolute(dir, path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// program leaves a bare name to be found on PATH.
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
