//go:build linux && !race

// Package limits tests each documented limit at its boundary and at ten times that, on a broker whose memory is capped.
// These tests do not run with the race detector, which needs more memory than the cap.
package limits

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/offstage-dev/offstage/internal/browser/devtools"
	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/internal/server/pipe"
	"github.com/offstage-dev/offstage/internal/system/ipc"
	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

func TestMain(m *testing.M) { rig.Main(m) }

// capped starts a broker with capped memory, and takes a lease. Both must survive until the test ends.
func capped(t *testing.T, megabytes int, flags ...any) *rig.Rig {
	t.Helper()
	t.Parallel()
	r := rig.New(t)
	uncapped := r.Write("browser", "#!/bin/sh\nulimit -S -d unlimited\nexec chromium \"$@\"\n")
	pid := r.Broker(append([]any{"--spares", 0, "--browser-path", uncapped}, flags...)...)
	r.Must("prlimit", "--pid", pid, fmt.Sprintf("--data=%d:unlimited", megabytes<<20))
	bystander, c := r.Lease(protocol.LeaseRequest{Desktop: new(false)})
	t.Cleanup(func() {
		if err := c.Release(r.Context(), bystander.Lease); err != nil {
			t.Errorf("a bystander lost its lease: %v\n%.1000s", err, r.Read(r.Home+"/crash.log"))
		}
	})
	return r
}

func padded(format string, size int) string {
	return fmt.Sprintf(format, strings.Repeat("x", size-len(format)+len("%s")))
}

func TestSizes(t *testing.T) {
	r := capped(t, 256)
	const line, body = `{"op": "hello", "pad": "%s"}`, `{"desktop": false, "pad": "%s"}`
	c, api := r.Dial(), r.API()
	rig.Match(t, c.Askf("%s", padded(line, protocol.MaxRequest)), `"ok":true`)
	go func() { _, _ = io.WriteString(c, padded(line, 10*protocol.MaxRequest)) }()
	rig.Match(t, c.Receive(), "too-long")

	api.Take(padded(body, protocol.MaxRequest))
	api.Expect(200, "GET /v1/hello", "", "Pad", padded("%s", protocol.MaxRequest-1000))
	// The broker closes the connection without reading the rest, and the client may notice that before it reads the
	// answer.
	if status, _ := api.Try(t.Context(), "POST /v1/leases", padded(body, 10*protocol.MaxRequest)); status != 413 && status != 0 {
		t.Errorf("a long body got status %d", status)
	}
	if status, _ := api.Try(t.Context(), "GET /v1/hello", "", "Pad", padded("%s", 10*protocol.MaxRequest)); status != 431 && status != 0 {
		t.Errorf("a long header got status %d", status)
	}
}

func TestFields(t *testing.T) {
	rig.Need(t, "chromium")
	api := capped(t, 256, "--ports", "9000-9499").API()
	for _, limit := range []struct {
		most int
		body func(int) string
	}{
		{lease.MaxPorts, func(n int) string { return fmt.Sprintf(`{"desktop": false, "ports": %d}`, n) }},
		{7 * 24 * 3600_000, func(n int) string { return fmt.Sprintf(`{"desktop": false, "ttl_ms": %d}`, n) }},
		{1024, func(n int) string { return fmt.Sprintf(`{"desktop": false, "key": "%s"}`, strings.Repeat("é", n)) }},
		{16384, func(n int) string { return fmt.Sprintf(`{"screen": "%dx8"}`, n) }},
		{1024, func(n int) string {
			return fmt.Sprintf(`{"browser": {"headless": true, "profile": "%s"}}`, strings.Repeat("é", n))
		}},
	} {
		api.Expect(400, "POST /v1/leases", limit.body(limit.most+1))
		api.Expect(400, "POST /v1/leases", limit.body(10*limit.most))
		api.Take(limit.body(limit.most))
	}
}

// flood sends a request repeatedly, and reads replies until it has seen the given number of refusals. It returns the
// other replies.
func flood(c *rig.Conn, times int, request string, code protocol.Code, refusals int) (others []string) {
	go func() {
		for range times {
			_, _ = io.WriteString(c, request+"\n")
		}
	}()
	for refusals > 0 {
		if reply := c.Receive(); strings.Contains(reply, string(code)) {
			refusals--
		} else {
			others = append(others, reply)
		}
	}
	return others
}

func TestSlots(t *testing.T) {
	const most = 256
	r := capped(t, 256, "--max", most)
	granted := flood(r.Dial(), 10*most, `{"op": "lease", "desktop": false}`, protocol.Full, 9*most+1)
	rig.Equal(t, "the slots beside the bystander's", len(granted), most-1)
	for _, max := range []int{most + 1, 10 * most} {
		rig.Match(t, r.Exits(2, "offstaged", "start", "--max", max).Stderr, "256")
	}
}

func TestTheLogsOfEndedCommands(t *testing.T) {
	const most = 100
	r := capped(t, 256)
	c := r.Client()
	var last string
	for range 10 * most {
		grant, err := c.Lease(r.Context(), protocol.LeaseRequest{Desktop: new(false), Log: true})
		rig.Check(t, err)
		last = r.Write(grant.Log, "output")
		rig.Check(t, c.Release(r.Context(), grant.Lease))
	}
	logs, _ := filepath.Glob(filepath.Join(filepath.Dir(last), "*"))
	rig.Equal(t, "the logs before the last", len(logs)-1, most)
	rig.Equal(t, "the last", r.Read(last), "output")
}

func TestHolds(t *testing.T) {
	r := capped(t, 256)
	c := r.Dial()
	id := rig.Decode[protocol.Grant](t, c.Askf(`{"op": "lease", "desktop": false}`)).Lease
	held := flood(c, 10*lease.MaxHolds, fmt.Sprintf(`{"op": "hold", "lease": %d, "pid": %d}`, id, os.Getpid()), protocol.BadRequest, 9*lease.MaxHolds)
	rig.Equal(t, "holds", len(held), lease.MaxHolds)
}

func TestWaiters(t *testing.T) {
	r := capped(t, 512, "--max", 1)
	c := r.Dial()
	rig.Equal(t, "other replies", flood(c, 10*lease.MaxWaiters, `{"op": "lease", "desktop": false, "wait": true}`, protocol.QueueFull, 9*lease.MaxWaiters), nil)
	rig.Equal(t, "waiters", r.Status().Waiting, lease.MaxWaiters)
	rig.Check(t, c.Close())
	r.AwaitWaiters(0)
}

func TestWaitersTags(t *testing.T) {
	r := capped(t, 512, "--max", 1)
	const size, fit = 32 << 10, 512
	c, request := r.Dial(), fmt.Sprintf(`{"op": "lease", "desktop": false, "wait": true, "tag": "%s"}`, padded("%s", size))
	rig.Equal(t, "other replies", flood(c, 10*fit, request, protocol.QueueFull, 9*fit), nil)
	rig.Equal(t, "waiters", r.Status().Waiting, fit)
}

func TestConnections(t *testing.T) {
	r := capped(t, 512)
	r.AwaitStatus("all but the bystander to leave", func(s protocol.Status) bool { return len(s.Connections) == 2 })
	for range pipe.MaxConnections - 1 {
		rig.Match(t, r.Dial().Askf(`{"op": "hello"}`), `"ok":true`)
	}
	for range 9 * pipe.MaxConnections {
		conn, err := ipc.Dial(t.Context(), r.Pipe)
		rig.Check(t, err)
		reply, _ := io.ReadAll(conn)
		if _ = conn.Close(); !strings.Contains(string(reply), "limit of 4096 connections") {
			t.Fatalf("one too many got %q", reply)
		}
	}
}

func TestAMessageToTheBrowser(t *testing.T) {
	rig.Need(t, "chromium")
	r := capped(t, 1024)
	b := r.API().Take(`{"browser": {"headless": true}, "ttl_ms": 600000}`).Browser
	ws, _, err := websocket.Dial(r.Context(), b.WSURL, nil) //nolint:bodyclose // the library closes it
	rig.Check(t, err)
	defer func() { _ = ws.CloseNow() }()
	command := padded(`{"id": 1, "method": "Browser.getVersion", "params": {"pad": "%s"}}`, 100<<20-1000) // Chromium's own limit
	rig.Check(t, ws.Write(r.Context(), websocket.MessageText, []byte(command)))
	_, reply, err := ws.Read(r.Context())
	rig.Check(t, err)
	rig.Match(t, string(reply), "Chrome/")

	message, err := ws.Writer(r.Context(), websocket.MessageText)
	sent, piece := 0, make([]byte, 1<<20)
	for ; err == nil && sent < 10*devtools.MaxMessage; sent += len(piece) {
		_, err = message.Write(piece)
	}
	if sent < devtools.MaxMessage || err == nil {
		t.Fatalf("after %d MB: %v", sent>>20, err)
	}
	rig.Check(t, devtools.With(r.Context(), b.CDPURL, (*devtools.Conn).Check))
}

func TestTheTokenFile(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	const token = "0123456789abcdef0123456789abcdef"
	spaced := func(size int) string { return r.Write("token", token+strings.Repeat("\n", size-len(token))) }
	rig.Match(t, r.Exits(1, "offstaged", "start", "--token-file", spaced(10<<20)).Stderr, "over 1 MB")
	r.Broker("--token-file", spaced(1<<20))
	rig.Equal(t, "the token", r.API().Token, token)
}

func TestTheConfigFile(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Write(r.Home+"/config.toml", padded("max = 3\n#%s\n", 10<<20))
	rig.Match(t, r.Exits(2, "offstaged", "start").Stderr, "over 1 MB")
	r.Write(r.Home+"/config.toml", padded("max = 3\n#%s\n", 1<<20))
	r.Broker()
	rig.Equal(t, "max", r.Status().Broker.Max, 3)
}
