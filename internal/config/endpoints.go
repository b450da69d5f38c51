package config

import (
	"errors"
	"net/url"
	"strings"
)

// Endpoints are the settings of --allocator host and --allocator static.
type Endpoints struct {
	HostEndpoint, HostToken string
	StaticEndpoint          string
}

var endpointSettings = []setting{
	{name: "host-endpoint", value: "URL", help: "the host agent that lends browsers",
		set: func(s *Settings, v string) error { return endpoint(&s.HostEndpoint, v, "http://127.0.0.1:7400") }},
	{name: "host-token", value: "TOKEN", help: "its token; prefer the variable, since others can read a command line", secret: true,
		set: func(s *Settings, v string) error { s.HostToken = strings.TrimSpace(v); return nil }},
	{name: "static-endpoint", value: "URL", help: "where the one browser answers /json/version",
		set: func(s *Settings, v string) error { return endpoint(&s.StaticEndpoint, v, "http://127.0.0.1:9222") }},
}

func init() { settings = append(settings, endpointSettings...) }

func endpoint(into *string, v, example string) error {
	u, err := url.Parse(v)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || strings.ContainsAny(v, "?#") {
		return errors.New("it must be an http or https URL with no query or password, such as " + example)
	}
	*into = strings.TrimSuffix(v, "/")
	return nil
}

func (a Allocators) checkEndpoints() error {
	switch {
	case a.Allocator == Host && (a.HostEndpoint == "" || a.HostToken == ""):
		return errors.New("--allocator host needs --host-endpoint and OFFSTAGE_HOST_TOKEN; on the host, offstage env --pdpp prints both")
	case a.Allocator == Static && a.StaticEndpoint == "":
		return errors.New("--allocator static needs --static-endpoint, such as http://127.0.0.1:9222")
	}
	return nil
}
