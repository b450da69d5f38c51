package config

import (
	"fmt"

	"github.com/offstage-dev/offstage/internal/system/port"
)

// Warnings lists the settings that will work, but are likely to cause trouble.
func (s Settings) Warnings() (all []string) {
	if first, last := port.Ephemeral(); s.Rules.FirstPort != 0 && s.Rules.FirstPort <= last && s.Rules.LastPort >= first {
		all = append(all, fmt.Sprintf("--ports %s overlaps the ephemeral range %d-%d, so any program's outgoing connection "+
			"can take a leased port before its holder binds it; choose ports outside that range", s.Ports(), first, last))
	}
	return append(all, systemWarnings()...)
}
