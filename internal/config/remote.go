package config

import (
	"errors"
	"net/url"
	"strings"
)

// Remote are the settings for a broker that other machines use.
type Remote struct {
	Postgres        string // the store's URL, or "" for SQLite
	TLSCert, TLSKey string
	PublicURL       *url.URL
	TokenFile       string
	LogJSON         bool
}

var remoteSettings = []setting{
	{name: "store", value: "URL", usual: "sqlite", help: "where state is kept: sqlite, or postgres://USER@HOST/DATABASE", secret: true, set: setStore},
	{name: "tls-cert", value: "FILE", help: "serve HTTPS with this PEM certificate chain", resolve: absolute,
		set: func(s *Settings, v string) error { s.TLSCert = v; return nil }},
	{name: "tls-key", value: "FILE", help: "its PEM private key", resolve: absolute,
		set: func(s *Settings, v string) error { s.TLSKey = v; return nil }},
	{name: "public-url", value: "URL", help: "where HTTP clients reach the broker, for the links that it hands out", set: setPublicURL},
	{name: "token-file", value: "FILE", help: "take the HTTP token from this file, rather than make one", resolve: absolute,
		set: func(s *Settings, v string) error { s.TokenFile = v; return nil }},
	{name: "log-format", value: "FORM", usual: "text", help: "text, or json for an object to a line",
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
	return nil
}
