package config

import (
	"fmt"
	"slices"
	"strings"
)

// The values of --allocator.
const (
	Local      = "local"
	Docker     = "docker"
	Kubernetes = "kubernetes"
	Host       = "host"
	Static     = "static"
)

var allocatorNames = []string{Local, Docker, Kubernetes, Host, Static}

// Allocators are the settings that say where browsers come from.
type Allocators struct {
	Allocator string
	Endpoints
	Docker     DockerSettings
	Kubernetes KubernetesSettings
}

// allocatorSettings are the rows of Allocators. Each allocator's are named after it.
var allocatorSettings = []setting{
	{name: "allocator", value: "KIND", usual: Local, help: "where browsers come from: " + strings.Join(allocatorNames, ", "),
		set: func(s *Settings, v string) error {
			if s.Allocator = v; !slices.Contains(allocatorNames, v) {
				return fmt.Errorf("it must be one of %s", strings.Join(allocatorNames, ", "))
			}
			s.Rules.BrowsersOnly = v == Kubernetes
			return nil
		}},
}

func init() {
	settings = slices.Concat(settings, allocatorSettings, dockerSettings, kubernetesSettings)
}
