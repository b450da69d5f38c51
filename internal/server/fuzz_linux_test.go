// Package server_test fuzzes the pipe and HTTP servers against a real broker.
package server_test

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/offstage-dev/offstage/internal/broker"
	"github.com/offstage-dev/offstage/internal/broker/logfile"
	"github.com/offstage-dev/offstage/internal/desktop"
	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/internal/server/api"
	"github.com/offstage-dev/offstage/internal/server/auth"
	"github.com/offstage-dev/offstage/internal/server/cdp"
	"github.com/offstage-dev/offstage/internal/server/pdpp"
	"github.com/offstage-dev/offstage/internal/server/pipe"
	"github.com/offstage-dev/offstage/internal/server/wire"
	"github.com/offstage-dev/offstage/internal/shim"
	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/internal/testing/rig/hollow"
	"github.com/offstage-dev/offstage/internal/testing/sim"
	"github.com/offstage-dev/offstage/protocol"
)

func TestMain(m *testing.M) {
	shim.Main(desktop.Roles)
	os.Exit(m.Run())
}

// open gives each input a broker of its own, so that a failure can be replayed.
func open(t *testing.T) (*broker.Broker, *cdp.Gateway) {
	t.Helper()
	rules := lease.Config{
		Max: 2, Prefix: "d", FirstPort: 9900, LastPort: 9903, Browsers: 2,
		IdleTTL: time.Minute, SweepInterval: time.Minute, WaitTimeout: time.Minute, StartTimeout: time.Minute,
	}
	b, gateway, err := hollow.Open(t.TempDir(), broker.Options{Rules: rules, Store: sim.NewMemory()})
	rig.Check(t, err)
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), rig.Timeout)
		defer cancel()
		if _, err := b.Stop(ctx, false); err != nil {
			t.Errorf("the broker cannot be stopped: %v", err)
		}
		b.Close()
	})
	return b, gateway
}

// checkReply fails the test unless line is a well-formed protocol message.
func checkReply(t *testing.T, line []byte) {
	t.Helper()
	var reply struct {
		OK                    *bool
		Event, Error, Message string
	}
	switch err := json.Unmarshal(line, &reply); {
	case err != nil || !utf8.Valid(line) || bytes.Count(line, []byte("\n")) != 1:
		t.Fatalf("not one line of JSON (%v): %q", err, line)
	case reply.OK == nil && reply.Event == "", reply.OK != nil && !*reply.OK && (reply.Error == "" || reply.Message == ""):
		t.Fatalf("neither an event, a success nor an error with its cause: %s", line)
	}
}

var leaseBodies = []string{
	`{"desktop": false, "ports": 2, "tag": "é\n\u001b", "priority": "background", "wait_ms": 5, "log": true, "any_slot": true`,
	`{"browser": {"profile": "../a", "retain": true, "headless": true}, "wait": true, "key": "k", "ttl_ms": 1`,
	`{"browser": {"profile": "p", "copy": true}, "screen": "1x1x8", "wm": true, "port": true`,
}

func FuzzLines(f *testing.F) {
	for _, body := range leaseBodies {
		f.Add(`{"op": "watch"}` + "\n" + body + `, "op": "lease", "id": [1]}` + "\n" + `{"op": "release", "lease": 1}`)
	}
	f.Add(`{"op": "hello", "client": 3}` + "\r\n \n" + `{"op": "hold", "lease": 1e99, "pid": -0.5}` + "\n" + `{"op": "cancel", "request": null}`)
	f.Add(`{"op": "end", "idle": true}` + "\n" + `{"op": "profile-rm", "profile": ""}` + "\n" + `{"op": "status"}` + "\n\xff{")
	f.Fuzz(func(t *testing.T, lines string) {
		for line := range strings.Lines(lines) {
			if m, _ := wire.Parse([]byte(line)); m.True("shim") || len(line) > protocol.MaxRequest {
				t.Skip("a made-up pid could be a stranger's shim, and a long line ends the connection")
			}
		}
		b, _ := open(t)
		listener, err := net.Listen("unix", filepath.Join(t.TempDir(), "s"))
		rig.Check(t, err)
		defer listener.Close()
		go (&pipe.Server{Broker: b, Log: &logfile.Log{}, Stop: func(bool) ([]string, error) { return nil, nil }, Restart: func() error { return nil }}).Serve(t.Context(), listener)
		conn, err := net.Dial("unix", listener.Addr().String())
		rig.Check(t, err)
		defer conn.Close()
		_ = conn.SetDeadline(time.Now().Add(rig.Timeout))

		go func() { _, _ = io.WriteString(conn, lines+"\n"+`{"op": "hello", "id": "the last"}`+"\n") }()
		for replies, line := bufio.NewReader(conn), []byte{}; !bytes.HasPrefix(line, []byte(`{"id":"the last","ok":true`)); {
			line, err = replies.ReadBytes('\n')
			rig.Check(t, err)
			checkReply(t, line)
		}
	})
}

func FuzzBodies(f *testing.F) {
	paths := []string{"/v1/leases", "/v1/leases/1/renew", "/v1/end", "/v1/ui", "/browser-surface/leases"}
	for _, body := range leaseBodies {
		f.Add(uint8(0), body+"}")
	}
	f.Add(uint8(1), "\ufeff"+`{"ttl_ms": 604800000}`)
	f.Add(uint8(2), `{"surface": "s1"}`)
	f.Add(uint8(3), `{"once": true}`)
	f.Add(uint8(4), `{"run_id": "..", "connector_id": "c", "connection_id": "a", "headless": true, "migrate_connector_profile": true,
		"acquire_timeout_ms": 0, "presentation_policy": {"version": 1.0, "fallback": "fail-closed", "engine_mode": "headless",
		"display_backend": "inherited-host", "native_visibility": "no-window", "interaction_presentation": "companion"}}`)
	f.Fuzz(func(t *testing.T, route uint8, body string) {
		b, gateway := open(t)
		_, err := b.LeaseFor(t.Context(), protocol.LeaseRequest{Browser: &protocol.BrowserRequest{}}, time.Hour, "")
		rig.Check(t, err)
		mux := http.NewServeMux()
		(&api.Server{Gate: auth.NewGate(b, "t"), Gateway: gateway}).Mount(mux)

		ctx := context.WithValue(t.Context(), http.LocalAddrContextKey, &net.TCPAddr{Port: 1})
		path, answer := paths[int(route)%len(paths)], httptest.NewRecorder()
		request := httptest.NewRequestWithContext(ctx, http.MethodPost, "http://127.0.0.1:1"+path, strings.NewReader(body))
		request.RemoteAddr = "127.0.0.1:2"
		request.Header.Set("Authorization", "Bearer t")
		(&pdpp.Server{Gate: auth.NewGate(b, "t"), Shows: pdpp.Presentations{pdpp.Headless}}).Before(mux).ServeHTTP(answer, request)

		if strings.HasPrefix(path, "/v1") {
			checkReply(t, answer.Body.Bytes())
		}
		refusal := rig.Decode[protocol.Error](t, answer.Body.String())
		rig.Equal(t, "whether "+answer.Body.String()+" is a success", answer.Code == http.StatusOK, refusal.Code == "")
	})
}
