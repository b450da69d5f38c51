package browser

import (
	"strconv"

	"github.com/offstage-dev/offstage/protocol"
)

// Variables returns the environment variables through which a command finds its lease's browser.
func Variables(b protocol.Browser) map[string]string {
	if b.BiDiURL == "" {
		return map[string]string{"OFFSTAGE_CDP_URL": b.CDPURL, "OFFSTAGE_CDP_WS": b.WSURL, "OFFSTAGE_CDP_ADDR": b.CDPAddr}
	}
	port := "" // a remote lease has none, and must not be left with an outer lease's
	if b.MarionettePort != 0 {
		port = strconv.Itoa(b.MarionettePort)
	}
	return map[string]string{"OFFSTAGE_BIDI_WS": b.BiDiURL, "OFFSTAGE_MARIONETTE_PORT": port}
}
