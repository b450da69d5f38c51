//go:build unix

package config

const (
	usualPrefix = "offstage-"
	usualPorts  = "28000-28999" // below the ephemeral range
)
