package config

import (
	"errors"
	"net"
	"net/url"
	"strconv"
	"strings"
)

// Remote are the settings for a broker that other machines use.
type Remote struct {
	Postgres        string // the store's URL, or "" for SQLite
	TLSCert, TLSKey string
	PublicURL       *url.URL
	TokenFile       string
	LogJSON         bool
	Standby         bool
	Advertise       string // the HOST:PORT at which standbys reach this broker, or "" for its own addresses
}

var remoteSettings = []setting{
	{name: "store", value: "URL", defaultValue: "sqlite", help: "where state is kept: sqlite, or postgres://USER@HOST/DATABASE", secret: true, set: setStore},
	{name: "standby", help: "with PostgreSQL: wait for the active broker to go, forward requests to it meanwhile, and take over",
		set: setStandby},
	{name: "advertise", value: "HOST:PORT", help: "where standbys reach this broker's HTTP, if not at one of its own addresses", set: setAdvertise},
	{name: "tls-cert", value: "FILE", help: "serve HTTPS with this PEM certificate chain", resolve: absolute,
		set: func(s *Settings, v string) error { s.TLSCert = v; return nil }},
	{name: "tls-key", value: "FILE", help: "its PEM private key", resolve: absolute,
		set: func(s *Settings, v string) error { s.TLSKey = v; return nil }},
	{name: "public-url", value: "URL", help: "where HTTP clients reach the broker, for the links that it hands out", set: setPublicURL},
	{name: "token-file", value: "FILE", help: "take the HTTP token from this file, rather than make one", resolve: absolute,
		set: func(s *Settings, v string) error { s.TokenFile = v; return nil }},
	{name: "trust-members", help: "let members have browsers that can reach the broker's files and other users' browsers",
		set: func(s *Settings, v string) (err error) {
			if s.Rules.TrustMembers, err = strconv.ParseBool(v); err != nil {
				return errors.New("it must be true or false")
			}
			return nil
		}},
	{name: "log-format", value: "FORM", defaultValue: "text", help: "text, or json for an object to a line",
		set: func(s *Settings, v string) error {
			if s.LogJSON = v == "json"; v != "json" && v != "text" {
				return errors.New("it must be text or json")
			}
			return nil
		}},
}

func init() { settings = append(settings, remoteSettings...) }

func setStore(s *Settings, v string) error {
	switch scheme, _, _ := strings.Cut(v, "://"); {
	case v == "sqlite":
		s.Postgres = ""
	case scheme != v && (scheme == "postgres" || scheme == "postgresql"):
		s.Postgres = v
	default:
		return errors.New("it must be sqlite, or a URL such as postgres://offstage@db.example.com/offstage")
	}
	return nil
}

func setStandby(s *Settings, v string) (err error) {
	if s.Standby, err = strconv.ParseBool(v); err != nil {
		return errors.New("it must be true or false")
	}
	return nil
}

func setAdvertise(s *Settings, v string) error {
	host, port, err := net.SplitHostPort(v)
	if s.Advertise = v; err != nil || host == "" || number(new(int), port, 1, 65535) != nil {
		return errors.New("it must be HOST:PORT, such as broker-1.example.com:7400")
	}
	return nil
}

func setPublicURL(s *Settings, v string) error {
	u, err := url.Parse(strings.TrimSuffix(v, "/"))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.String() != u.Scheme+"://"+u.Host {
		return errors.New("it must be a scheme and a host with no path, such as https://browsers.example.com")
	}
	s.PublicURL = u
	return nil
}

func (r Remote) check() error {
	if (r.TLSCert == "") != (r.TLSKey == "") {
		return errors.New("--tls-cert and --tls-key go together; give both")
	}
	if r.Standby && r.Postgres == "" {
		return errors.New("--standby needs a database that brokers can share; give --store postgres://USER@HOST/DATABASE")
	}
	return nil
}
