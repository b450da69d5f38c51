//go:build linux

package pdpp

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/offstage-dev/offstage/internal/browser/profile"
	"github.com/offstage-dev/offstage/internal/testing/rig"
)

func TestFaultyRequestsStartNothing(t *testing.T) {
	h := newHost(t)
	for _, body := range []string{
		``, `[]`, `{"run_id": "r"}`, `{"run_id": 7, "connector_id": "c"}`, `{"run_id": "r", "connector_id": "c", "connection_id": null}`,
		`{"run_id": "r", "connector_id": "c", "headless": null}`, acquireBody("a/b", "c"), acquireBody("r", ""), acquireBody("r", strings.Repeat("c", 257)),
		acquireBody("r", "c", `"acquire_timeout_ms": -1`), acquireBody("r", "c", `"pad": "`+strings.Repeat("x", 70_000)+`"`),
	} {
		h.refuses(400, "bad_request", acquire, body)
	}
	for _, path := range []string{"leases/", "leases/a%2Fb", "runs/", "profiles/github", "profiles/github/a%20b"} {
		h.refuses(400, "bad_request", "DELETE /browser-surface/"+path, "")
	}
	for _, route := range []string{"GET /browser-surface/leases", "POST /browser-surface/runs/r", "DELETE /browser-surface/other/x"} {
		rig.Equal(t, "the body of a 404", h.Expect(404, route, ""), "")
	}
	rig.Match(t, h.Expect(401, acquire, acquireBody("r", "c"), "Authorization", "Bearer wrong"), `^{"error":"unauthorized"}`)
	rig.Match(t, h.Expect(403, acquire, acquireBody("r", "c"), "Host", "tunnel.test"), "loopback_only")
	rig.Equal(t, "surfaces", len(h.Status().Surfaces), 0)
	rig.Equal(t, "profiles", h.Must("offstage", "profile", "ls", "--json"), "[]")
}

func TestAMissingBrowserIsNamed(t *testing.T) {
	h := newHost(t, "--browser-path", "no-such-browser")
	rig.Match(t, h.refuses(502, "surface_start_failed", acquire, acquireBody("r", "c")), "no-such-browser")
	h.awaitSurfaces(0)
}

func TestAFailedStartGetsTheCodeOfItsCause(t *testing.T) {
	h := newHost(t)
	h.Must("offstaged", "restart", "--xvfb-path", "/nonexistent/Xvfb", "--browser-path", h.Write("unsafe", "#!/bin/sh\necho 'No usable sandbox!' >&2\nexit 1\n"))
	h.refuses(502, "browser_display_unavailable", acquire, `{"run_id": "r", "connector_id": "c", "connection_id": "headed"}`)
	h.refuses(502, "browser_sandbox_unavailable", acquire, acquireBody("r", "ada"))

	// A live Chromium has a lock, and listens on the socket beside it.
	dir, err := profile.Store(filepath.Join(h.Home, "profiles")).Open("pdpp:github:grace")
	rig.Check(t, err)
	owner, err := net.Listen("unix", filepath.Join(h.Dir, "owner"))
	rig.Check(t, err)
	defer owner.Close()
	rig.Check(t, os.Symlink("somewhere-1", filepath.Join(dir, "SingletonLock")))
	rig.Check(t, os.Symlink(owner.Addr().String(), filepath.Join(dir, "SingletonSocket")))
	h.refuses(409, "browser_profile_in_use", acquire, acquireBody("r", "grace"))
}

func TestAPolicyIsHonouredOrRefused(t *testing.T) {
	h := newHost(t)
	with := func(headless bool, version, presentation string) string {
		p := strings.Split(presentation, "/")
		return fmt.Sprintf(`{"run_id": "r%[1]t", "connector_id": "c", "connection_id": "%[1]t", "headless": %[1]t, "presentation_policy": {"version": %s, "fallback": "fail-closed",
			"engine_mode": %q, "display_backend": %q, "native_visibility": %q, "interaction_presentation": %q}}`, headless, version, p[0], p[1], p[2], p[3])
	}
	const headless, xvfb = "headless/inherited-host/no-window/companion", "headed/private-xvfb/isolated-display/companion"
	for body, subCode := range map[string]string{
		with(true, "2", headless):                                  "unsupported_version",
		with(true, `1, "extra": 0`, headless):                      "invalid_shape",
		with(false, "1", "headed/wayland/normal/companion"):        "invalid_shape",
		acquireBody("r", "c", `"presentation_policy": "headless"`): "invalid_shape",
		with(false, "1", "headed/private-xvfb/normal/companion"):   "invalid_combination",
		with(false, "1", headless):                                 "invalid_combination",
	} {
		rig.Match(t, h.refuses(400, "invalid_presentation_policy", acquire, body), "^"+subCode+": ")
	}
	for _, other := range []string{"headed/inherited-host/normal/native", "headed/hidden-native/concealed/companion", "headed/externally-owned/isolated-display/companion"} {
		h.refuses(422, "browser_presentation_unsupported", acquire, with(false, "1", other))
	}
	rig.Check(t, h.probe(h.lease(with(true, "1.0", headless))))
	rig.Check(t, h.probe(h.lease(with(false, "1", xvfb))))
	surfaces := h.Status().Surfaces
	rig.Equal(t, "which are headless", []bool{surfaces[0].Headless, surfaces[1].Headless}, []bool{true, false})
}
