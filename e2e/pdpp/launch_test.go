//go:build linux

package pdpp

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
)

func TestTheReplyDescribesTheLaunchAndARepeatMustKeepItsPolicy(t *testing.T) {
	h := newHost(t)
	const policy = `"presentation_policy": {"version": 1, "fallback": "fail-closed", "engine_mode": "headless",
		"display_backend": "inherited-host", "native_visibility": "no-window", "interaction_presentation": "companion"}`
	first := h.Expect(http.StatusOK, acquire, acquireBody("r", "ada", policy))
	rig.Match(t, first, `"launch":\{"executable":"chromium","browser_version":"\w*Chrome/[0-9.]+","engine_mode":"headless","display_backend":"inherited-host",`+
		`"observed_visibility":"unknown","streams_while_concealed":true,"milestones_ms":\{"cdp_ready":[1-9][0-9]*,"spawned":[0-9]+\}\}`)
	h.refuses(http.StatusConflict, "surface_start_failed", acquire, acquireBody("r", "ada"))
	h.Must("offstage", "restart")
	rig.Equal(t, "the repeat's reply", h.Expect(http.StatusOK, acquire, acquireBody("r", "ada", policy)), first)
}

func TestAFrozenBrowserIsReleasedWithItsLogin(t *testing.T) {
	h := newHost(t)
	h.LogIn(h.lease(acquireBody("r", "ada")).URL, "ada")
	for pid, command := range h.Processes() {
		if strings.Contains(command, "chromium") {
			_ = syscall.Kill(pid, syscall.SIGSTOP)
		}
	}
	h.Expect(http.StatusNoContent, "DELETE /browser-surface/runs/r", "")
	rig.Equal(t, "the login", h.User(h.lease(acquireBody("next", "ada")).URL), "ada")
}

// The browser's wrapper script keeps running until the test opens the gate, which imitates a browser that hangs while
// it closes.
func TestAReleaseIsAnsweredWhileItsBrowserIsStillStopping(t *testing.T) {
	h := newHost(t)
	slow := h.Write("slow", fmt.Sprintf("#!/bin/sh\nchromium \"$@\"\nuntil [ -e %s/gate ]; do sleep 0.02; done\n", h.Dir))
	h.Must("offstaged", "restart", "--browser-path", slow)
	h.lease(acquireBody("r", "ada"))
	h.Expect(http.StatusNoContent, "DELETE /browser-surface/runs/r", "")
	rig.Match(t, h.Must("offstage", "ps"), `s1 +stopping`)
	h.refuses(http.StatusConflict, "surface_start_failed", acquire, acquireBody("r", "ada"))
	h.Write("gate", "")
}
