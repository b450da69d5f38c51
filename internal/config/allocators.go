package config

import (
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/offstage-dev/offstage/internal/browser/spec"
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

var placements = map[string]spec.Placement{
	Local: spec.Local, Docker: spec.Container, Kubernetes: spec.Container, Host: spec.External, Static: spec.External,
}

// Allocators are the settings that say where browsers come from.
type Allocators struct {
	Allocator string
	Endpoints
	Docker     DockerSettings
	Kubernetes KubernetesSettings
}

// allocatorSettings defines the settings stored in Allocators. Each allocator's own settings are prefixed
// with its name.
var allocatorSettings = []setting{
	{name: "allocator", value: "KIND", defaultValue: Local, help: "where browsers come from: " + strings.Join(allocatorNames, ", "),
		set: func(s *Settings, v string) error {
			if s.Allocator = v; !slices.Contains(allocatorNames, v) {
				return fmt.Errorf("it must be one of %s", strings.Join(allocatorNames, ", "))
			}
			s.Rules.BrowsersOnly = v == Kubernetes
			catalog := &s.Rules.Catalog
			catalog.Allocator, catalog.Placement = v, placements[v]
			catalog.FixedTimezone = v == Local && runtime.GOOS == "windows"
			catalog.NoFirefox = runtime.GOOS == "windows"
			return nil
		}},
}

func init() {
	settings = slices.Concat(settings, allocatorSettings, dockerSettings, kubernetesSettings)
}
