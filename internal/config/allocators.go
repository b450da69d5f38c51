package config

import (
	"fmt"
	"slices"
	"strings"
)

// The values of --allocator.
const (
	Local  = "local"
	Host   = "host"
	Static = "static"
	Docker = "docker"
)

var allocatorNames = []string{Local, Docker, Host, Static}

// Allocators are the settings that say where browsers come from.
type Allocators struct {
	Allocator string
	Endpoints
	Docker DockerSettings
}

// allocatorSettings are the rows of Allocators. Each allocator's are named after it.
var allocatorSettings = []setting{
	{name: "allocator", value: "KIND", usual: Local, help: "where browsers come from: " + strings.Join(allocatorNames, ", "),
		set: func(s *Settings, v string) error {
			if s.Allocator = v; !slices.Contains(allocatorNames, v) {
				return fmt.Errorf("it must be one of %s", strings.Join(allocatorNames, ", "))
			}
			return nil
		}},
}

func init() { settings = slices.Concat(settings, allocatorSettings, dockerSettings) }
