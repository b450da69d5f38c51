//go:build unix

package config

import "github.com/offstage-dev/offstage/internal/system/home"

const (
	defaultPrefix = "offstage-"
	defaultPorts  = "28000-28999" // below the ephemeral range
)

// ownPrefix returns the default desktop prefix. It is the same for every broker, because on Unix a desktop's
// name is only a label.
func ownPrefix(home.Paths) string { return defaultPrefix }

func systemWarnings() []string { return nil }
