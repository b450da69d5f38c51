//go:build linux

// Package pdpp tests the broker as PDPP's host, with the requests that PDPP's runtime sends.
package pdpp

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/offstage-dev/offstage/internal/browser/devtools"
	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

func TestMain(m *testing.M) { rig.Main(m) }

const acquire = "POST /browser-surface/leases"

type host struct {
	*rig.Rig
	rig.API
	t *testing.T
}

func newHost(t *testing.T, flags ...any) *host {
	t.Helper()
	t.Parallel()
	rig.Need(t, "chromium")
	h := &host{Rig: rig.New(t), t: t}
	h.Broker(append([]any{"--spares", 0}, flags...)...)
	h.API = h.Rig.API()
	return h
}

// newSlowHost is like newHost, but its browsers do not start until openGate is called.
func newSlowHost(t *testing.T, flags ...string) (h *host, openGate func()) {
	t.Helper()
	h = newHost(t)
	h.StopBroker()
	gated := h.Write("gated", fmt.Sprintf("#!/bin/sh\nuntil [ -e %s/gate ]; do sleep 0.02; done\nexec chromium \"$@\"\n", h.Dir))
	h.Broker("--spares", 0, "--browser-path", gated, flags)
	h.API = h.Rig.API()
	return h, func() { h.Write("gate", "") }
}

// acquireBody returns the request that the latest runtime sends, with any fields in more added.
func acquireBody(run, connection string, more ...string) string {
	fields := append([]string{fmt.Sprintf(`"run_id": %q, "connector_id": "github", "connection_id": %q, "headless": true`, run, connection)}, more...)
	return "{" + strings.Join(fields, ", ") + "}"
}

type surface struct {
	ID  string `json:"surface_id"`
	URL string `json:"cdp_url"`
}

func (h *host) lease(body string) surface {
	h.t.Helper()
	return rig.Decode[surface](h.t, h.Expect(200, acquire, body))
}

func (h *host) refuses(status int, code, route, body string) (message string) {
	h.t.Helper()
	refusal := rig.Decode[struct{ Error, Message string }](h.t, h.Expect(status, route, body))
	rig.Equal(h.t, "the code of "+refusal.Message, refusal.Error, code)
	return refusal.Message
}

func (h *host) remove(status int, path string) {
	h.t.Helper()
	rig.Equal(h.t, "the body", h.Expect(status, "DELETE /browser-surface/"+path, ""), "")
}

// probe does what the runtime does before each run, with no credentials.
func (h *host) probe(s surface) error {
	if status, text := rig.Fetch(h.Context(), http.DefaultClient, "GET", s.URL+"/json/version/", ""); !strings.Contains(text, "webSocketDebuggerUrl") {
		return fmt.Errorf("json/version: %d %s", status, text)
	}
	_, text := rig.Fetch(h.Context(), http.DefaultClient, "GET", s.URL+"/json/list", "")
	for _, target := range rig.Decode[[]struct{ Type, WebSocketDebuggerURL string }](h.t, text) {
		if target.Type == "page" {
			conn, err := devtools.Dial(h.Context(), target.WebSocketDebuggerURL)
			if err != nil {
				return err
			}
			defer conn.Close()
			return conn.Call(h.Context(), "Page.getFrameTree", nil, nil)
		}
	}
	return fmt.Errorf("no page among %s", text)
}

func (h *host) awaitSurfaces(n int) {
	h.t.Helper()
	h.AwaitStatus(fmt.Sprint(n, " surfaces"), func(s protocol.Status) bool { return len(s.Surfaces) == n })
}
