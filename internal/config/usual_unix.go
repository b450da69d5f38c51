//go:build unix

package config

import "github.com/offstage-dev/offstage/internal/home"

const (
	usualPrefix = "offstage-"
	usualPorts  = "28000-28999" // below the ephemeral range
)

// ownPrefix is the same for every broker, as a desktop's name is only a label here.
func ownPrefix(home.Paths) string { return usualPrefix }

func systemWarnings() []string { return nil }
