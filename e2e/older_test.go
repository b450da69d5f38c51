//go:build linux

package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net"
	"slices"
	"syscall"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

// olderBroker runs a fake broker on the rig's pipe. It has only the given features, and only the ops hello and watch.
func olderBroker(t *testing.T, r *rig.Rig, features ...string) {
	listener, err := net.Listen("unix", r.Pipe)
	rig.Check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	listed, _ := json.Marshal(features)
	serve := func(conn net.Conn) {
		defer conn.Close()
		for lines := bufio.NewScanner(conn); lines.Scan(); {
			var request struct {
				ID int
				Op string
			}
			_ = json.Unmarshal(lines.Bytes(), &request)
			reply := `false,"error":"unknown-op","message":"unknown op"`
			if request.Op == "hello" || request.Op == "watch" && slices.Contains(features, "watch") {
				reply = fmt.Sprintf(`true,"protocol":1,"version":"0.9","features":%s`, listed)
			}
			fmt.Fprintf(conn, `{"id":%d,"ok":%s}`+"\n", request.ID, reply)
		}
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go serve(conn)
		}
	}()
}

func TestAnOlderBrokerIsNotAskedForWhatItWouldIgnore(t *testing.T) {
	r := newRig(t)
	olderBroker(t, r, "env", "restart", "watch")
	for flag, lack := range map[string]string{"--browser": "browsers", "--port=P": "count of ports", "--priority=background": "priorities", "--wayland": "Wayland desktops"} {
		rig.Match(t, r.Exits(125, "offstage", "run", flag, "--", "true").Stderr, `version 0\.9\) has no `+lack+".*`offstage restart`")
	}
	rig.Match(t, r.Exits(1, "offstage", "profile", "ls").Stderr, `has no op "profiles".*offstage restart`)
}

func TestAnOlderBrokerDoesNotLendChromiumForFirefox(t *testing.T) {
	r := newRig(t)
	olderBroker(t, r, "browser", "browser-options", "env", "restart", "watch")
	r.Setenv("DISPLAY", "unused")
	rig.Match(t, r.Exits(125, "offstage", "run", "--firefox", "--", "true").Stderr, "has no Firefox.*`offstage restart`")
	rig.Match(t, r.Exits(1, "offstage", "profile", "login", "--firefox", "work").Stderr, "has no Firefox.*`offstage restart`")
}

func TestABrokerThatCannotHandOverIsNotStoppedUnasked(t *testing.T) {
	r := newRig(t)
	olderBroker(t, r)
	rig.Match(t, r.Exits(125, "offstage", "run", "--", "true").Stderr, "`offstage stop` when")
	rig.Match(t, r.Exits(1, "offstage", "restart").Stderr, "`offstage stop` when")
}

// A service manager does this, while the run also tries to restart the broker.
func TestServeWithReplaceTakesOverEveryLease(t *testing.T) {
	r := newRig(t, "Xvfb", "xdpyinfo")
	r.Broker("--max", 3)
	n := startTenant(t, r)
	for range 3 {
		service := r.Start("offstaged", "--serve", "--replace")
		status := r.AwaitStatus("the service to be the broker", func(s protocol.Status) bool { return s.Broker.PID == service.PID })
		rig.Equal(t, "the slots", status.Broker.Max, 3)
		r.Must("offstage", "exec", n.lease, "--", "xdpyinfo")
		service.Signal(syscall.SIGTERM)
		service.Exits(0)
	}
	n.finish()
	rig.Match(t, r.Exits(2, "offstaged", "start", "--replace").Stderr, `--replace goes with --serve`)
}

func TestPipeSaysWhereTheBrokerIsAndStartsNone(t *testing.T) {
	r := newRig(t)
	rig.Equal(t, "the pipe", r.Must("offstaged", "pipe"), r.Pipe)
	r.Exits(4, "offstaged", "status")
}
