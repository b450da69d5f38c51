//go:build linux && !race

package limits

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/internal/server/pipe"
	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

// send opens a connection to the host in address, and writes text to it.
func send(t *testing.T, address, text string) net.Conn {
	t.Helper()
	u, err := url.Parse(address)
	rig.Check(t, err)
	conn, err := net.Dial("tcp", u.Host)
	rig.Check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(rig.Timeout))
	_, err = io.WriteString(conn, text)
	rig.Check(t, err)
	return conn
}

// get starts a request, and reads no more than the start of its reply.
func get(t *testing.T, api rig.API, path string) {
	t.Helper()
	conn := send(t, api.URL, fmt.Sprintf("GET %s HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\n\r\n", path, api.Token))
	line, err := bufio.NewReader(conn).ReadString('\n')
	rig.Check(t, err)
	rig.Match(t, line, " 200 ")
}

// Each status reply is 17 MB, so together they would far exceed the memory cap.
func TestUnreadStatusReplies(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	r := capped(t, 640, "--max", 1)
	api, request := r.API(), fmt.Sprintf(`{"op": "lease", "desktop": false, "wait": true, "tag": "%s"}`, padded("%s", 750))
	flood(r.Dial(), lease.MaxWaiters+1, request, protocol.QueueFull, 1)
	for range 100 {
		r.Dial().Sendf(`{"op": "status"}`)
	}
	for range 8 { // one at a time, so that they cannot share a reply
		c := r.Dial()
		c.Sendf(`{"op": "status"}`)
		_, err := c.Read(make([]byte, 1))
		rig.Check(t, err)
		get(t, api, "/v1/status")
	}
	rig.Equal(t, "waiters", r.Status().Waiting, lease.MaxWaiters)
	rig.Await(t, "a client to be cut off", func() bool { return strings.Contains(r.Log(), "was cut off") })
}

func TestUnreadEvents(t *testing.T) {
	r := capped(t, 256)
	api, reader := r.API(), r.Dial()
	for range 300 {
		rig.Match(t, r.Dial().Askf(`{"op": "watch"}`), `"ok":true`)
		get(t, api, "/v1/events")
	}
	rig.Match(t, reader.Askf(`{"op": "watch"}`), `"ok":true`)
	c := r.Client()
	for range 300 {
		grant, err := c.Lease(r.Context(), protocol.LeaseRequest{Desktop: new(false), Tag: padded("%s", 30<<10)})
		rig.Check(t, err)
		rig.Check(t, c.Release(r.Context(), grant.Lease))
		for _, kind := range []string{protocol.EventGranted, protocol.EventEnded} {
			event := rig.Decode[protocol.Event](t, reader.Receive())
			rig.Equal(t, "the event that a prompt watcher got", fmt.Sprint(event.Event, event.Lease), fmt.Sprint(kind, grant.Lease))
		}
	}
}

func TestHalfSentRequestsTimeOut(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	rig.Need(t, "chromium")
	api := capped(t, 512).API()
	browser := api.Take(`{"browser": {"headless": true}, "ttl_ms": 600000}`).Browser
	const half = "Host: localhost\r\nContent-Length: 100\r\n\r\n{"
	conns := map[string]net.Conn{}
	for _, address := range []string{api.URL, "http://" + browser.CDPAddr} {
		for i, request := range []string{
			"POST /v1/leases HTTP/1.1\r\nHost: loc",
			"POST /v1/leases HTTP/1.1\r\n" + half,
			"POST /v1/leases HTTP/1.1\r\nAuthorization: Bearer " + api.Token + "\r\n" + half,
			"POST /ui/signin HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n5\r\nab",
			"GET /healthz HTTP/1.1\r\n" + half,
			"OPTIONS * HTTP/1.1\r\n" + half,
		} {
			conns[fmt.Sprint("request ", i, " to ", address)] = send(t, address, request)
		}
	}
	// A whole request may take longer than that to answer.
	stream := send(t, api.URL, "GET /v1/events HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer "+api.Token+"\r\n\r\n")
	conns["the last request"] = send(t, api.URL, "POST / HTTP/1.1\r\n"+half)
	for name, conn := range conns {
		if _, err := io.ReadAll(conn); err != nil {
			t.Errorf("%s was not closed: %v", name, err)
		}
	}
	api.Take(`{"desktop": false, "tag": "afterwards"}`)
	for lines := bufio.NewScanner(stream); !strings.Contains(lines.Text(), "afterwards"); {
		if !lines.Scan() {
			t.Fatalf("the event stream ended: %v", lines.Err())
		}
	}
}

func TestStopAtTheConnectionLimit(t *testing.T) {
	t.Parallel()
	for name, stop := range map[string]func(*rig.Rig){
		"offstage":  func(r *rig.Rig) { r.Must("offstage", "stop") },
		"offstaged": func(r *rig.Rig) { r.Must("offstaged", "stop") },
		"op":        func(r *rig.Rig) { r.Dial().Askf(`{"op": "stop"}`) },
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t)
			pid := r.Broker()
			for admitted := 0; admitted < pipe.MaxConnections; { // the connections that started the broker may still be open
				admitted += strings.Count(r.Dial().Askf(`{"op": "hello"}`), `"ok":true`)
			}
			rig.Match(t, r.Exits(1, "offstage", "ps").Stderr, "limit of 4096 connections")
			stop(r)
			rig.AwaitGone(t, pid)
		})
	}
}
