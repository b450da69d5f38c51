//go:build linux

package remote

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

// pair is a team's broker, and a user who has only the broker's URL, token and certificate.
type pair struct {
	server, user *rig.Rig
	api          rig.API
}

func newPair(t *testing.T, flags ...any) pair {
	t.Helper()
	t.Parallel()
	rig.Need(t, "chromium")
	p := pair{server: rig.New(t), user: rig.New(t)}
	p.server.Setenv("TZ", "Asia/Tokyo")
	p.api = startWithTLS(t, p.server, flags...)
	p.user.Setenv("OFFSTAGE_TOKEN", p.api.Token)
	p.user.Setenv("SSL_CERT_FILE", filepath.Join(p.server.Dir, "cert.pem"))
	return p
}

// run starts a command that prints its pid, its lease, its cdp_url and its folder, and lasts until its input ends.
func (p pair) run(flags ...string) *rig.Process {
	return p.user.Start("offstage", "run", "--url", p.api.URL, "--headless", flags, "--", "fixture", "linger", "OFFSTAGE_LEASE", "OFFSTAGE_CDP_URL", "OFFSTAGE_DIR")
}

func (p pair) awaitLeases(n int) []protocol.Lease {
	return p.server.AwaitStatus(fmt.Sprint(n, " leases"), func(s protocol.Status) bool { return len(s.BrowserLeases) == n }).BrowserLeases
}

func TestARemoteBrowserOnDemandIsParkedAndComesBack(t *testing.T) {
	p := newPair(t, "--browsers", 1, "--park-after", "10ms")
	run := p.run("--on-demand", "--name", "agent")
	run.Line()
	lease := rig.Decode[protocol.Grant](t, p.api.Expect(200, "GET /v1/leases/"+run.Line(), ""))
	cdpURL := run.Line()
	tabAddress := func() string {
		_, reply := rig.Fetch(p.user.Context(), p.api.Client, "GET", cdpURL+"/json/list", "")
		return rig.Match(t, reply, `"webSocketDebuggerUrl": "(wss://.*)"`)[1]
	}
	rig.Equal(t, "the browser's id", lease.Browser.Surface, "on-demand")
	first := tabAddress()
	other := p.run()
	other.Line()
	second := make(chan string, 1)
	go func() { defer close(second); second <- tabAddress() }()
	run.AwaitStderr(`is waiting for a browser`)
	_ = other.Stdin.Close()
	rig.Equal(t, "whether it is the same browser", <-second == first, false)
	p.user.Must("offstage", "end", "--url", p.api.URL, "agent")
	run.Exits(125)
}

func TestRunRenewsItsLeaseAndGivesItBack(t *testing.T) {
	p := newPair(t)
	run := p.run("--ttl", "4s", "--tag", "far away")
	_, lease, cdpURL, dir := run.Line(), run.Line(), run.Line(), run.Line()
	_, err := os.Stat(dir)
	rig.Check(t, err)
	rig.Match(t, p.user.Must("offstage", "ps", "--url", p.api.URL), `(?m)^`+lease+` .* \d+s +\S+ +far away$`)

	rig.Match(t, p.user.Must("offstage", "ui", "--url", p.api.URL, "--print"), `^`+p.api.URL+`/\S+$`)
	rig.Equal(t, "the screenshot's signature", p.user.Must("offstage", "screenshot", "--url", p.api.URL, lease, "-o", "-")[1:4], "PNG")

	expiry := func() time.Time {
		return rig.Decode[struct{ Expires time.Time }](t, p.api.Expect(200, "GET /v1/leases/"+lease, "")).Expires
	}
	first := expiry()
	rig.Await(t, "a whole TTL's worth of renewals", func() bool { return expiry().After(first.Add(5 * time.Second)) })
	_, version := rig.Fetch(t.Context(), p.api.Client, "GET", cdpURL+"/json/version", "")
	rig.Match(t, cdpURL+version, `^`+p.api.URL+`(?s).*HeadlessChrome`)

	rig.Check(t, run.Stdin.Close())
	run.Exits(0)
	rig.Match(t, p.api.Expect(404, "GET /v1/leases/"+lease, ""), "released")
	_, err = os.Stat(dir)
	rig.Equal(t, "the lease's folder has gone", os.IsNotExist(err), true)
	p.user.Exits(4, "offstaged", "status")
}

func TestAKilledRunGivesItsBrowserToTheWaiter(t *testing.T) {
	p := newPair(t)
	holder := p.run("--profile", "work", "--ttl", "1h", "--tag", "first")
	command := holder.Number()
	waiter := p.run("--profile", "work", "--tag", "second")
	waiter.AwaitStderr(`waiting for profile "work", held by lease \d+ \(first\)`)
	holder.Kill()
	waiter.Line()
	rig.Equal(t, "the first command lives", rig.Alive(command), false)
}

func TestEndingARemoteLeaseEndsItsCommand(t *testing.T) {
	p := newPair(t)
	events := p.user.Start("offstage", "events", "--url", p.api.URL)
	run := p.run("--ttl", "1h")
	command, lease := run.Number(), run.Line()
	p.user.Must("offstage", "end", "--url", p.api.URL, lease)
	rig.Match(t, run.Exits(125).Stderr, "lease "+lease+" .*taken back")
	rig.AwaitGone(t, command)
	events.AwaitStdout("ended +lease " + lease)
}

func TestALongTagDoesNotEndTheEvents(t *testing.T) {
	p := newPair(t)
	events := p.user.Start("offstage", "events", "--json", "--url", p.api.URL)
	rig.Await(t, "an event that follows a long one", func() bool {
		p.api.Take(`{"desktop": false, "ttl_ms": 1, "tag": "` + strings.Repeat("x", protocol.MaxRequest-50) + `"}`)
		return strings.Count(events.Stdout(), `"granted"`) > 1
	})
}

func TestARunThatIsKilledDuringTheStartLeavesNoLease(t *testing.T) {
	p := newPair(t, "--browser-path", rig.Stalling(t))
	run := p.run("--profile", "work", "--ttl", "1h")
	p.server.AwaitStatus("the start", func(s protocol.Status) bool { return len(s.Surfaces) == 1 })
	run.Kill()
	rig.Await(t, "the request to be given up", func() bool { return strings.Contains(p.server.Log(), "was not served") })
}

func TestRunOutlastsItsBrokerButNotItsTTL(t *testing.T) {
	p := newPair(t)
	patient, hasty := p.run("--ttl", "1h"), p.run("--ttl", "4s")
	patient.Line()
	hasty.Line()
	pid := p.server.Status().Broker.PID
	rig.Freeze(t, pid)
	defer rig.Kill(pid)
	rig.Match(t, hasty.Exits(125).Stderr, "could not be renewed")

	rig.Kill(pid)
	rig.AwaitGone(t, pid)
	p.server.Must("offstage", "ps")
	p.awaitLeases(1)
	rig.Check(t, patient.Stdin.Close())
	patient.Exits(0)
	p.awaitLeases(0)
	p.server.StopBroker()
}

func TestWhatARemoteBrokerCannotDoIsNamed(t *testing.T) {
	p := newPair(t)
	fails := func(want string, args ...any) {
		t.Helper()
		rig.Match(t, p.user.Exits(125, "offstage", append(append([]any{"run"}, args...), "--", "fixture", "exit", 0)...).Stderr, want)
	}
	fails("only browsers", "--url", p.api.URL)
	fails("only browsers", "--url", p.api.URL, "--browser", "--port", "PORT")
	fails("must be http or https", "--url", "example.com", "--browser")
	fails("is empty", "--url", "", "--browser")
	fails("cannot reach the broker.*refused", "--url", fmt.Sprint("http://127.0.0.1:", p.user.FirstPort), "--browser")
	fails(`token is missing or wrong`, "--url", p.api.URL, "--browser", "--token-file", p.user.Write("token", "wrong"))
	p.user.Unsetenv("SSL_CERT_FILE")
	fails("SSL_CERT_FILE", "--url", p.api.URL, "--browser")
	p.user.Unsetenv("OFFSTAGE_TOKEN")
	fails("OFFSTAGE_TOKEN", "--url", p.api.URL, "--browser")
}
