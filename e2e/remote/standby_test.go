//go:build linux

package remote

import (
	"bufio"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/internal/testing/rig/postgres"
	"github.com/offstage-dev/offstage/protocol"
)

// replica is one of several brokers that share a database and a token. Each has a home of its own, as if it were on
// another machine.
type replica struct {
	*rig.Rig
	process *rig.Process
	api     rig.API
}

func startReplica(t *testing.T, store string, flags ...any) replica {
	t.Helper()
	r := rig.New(t)
	r.Setenv("OFFSTAGE_STORE", store)
	process := r.Start("offstaged", append([]any{"--serve", "--standby", "--spares", 0, "--token-file", r.Write("token", "shared")}, flags...)...)
	rig.Await(t, "the broker's pipe", func() bool { return r.Read(filepath.Join(r.Home, "http-port")) != "" })
	return replica{r, process, r.API()}
}

// activePID returns the pid of the broker that answers an API's requests.
func activePID(t *testing.T, api rig.API) int {
	t.Helper()
	return rig.Decode[protocol.Hello](t, api.Expect(200, "GET /v1/hello", "")).PID
}

// watch opens the event stream, and returns a function that reads it up to a line that has the given text. That
// function returns false if the stream ends first.
func watch(t *testing.T, api rig.API) func(text string) bool {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	t.Cleanup(cancel)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, api.URL+"/v1/events", nil)
	rig.Check(t, err)
	request.Header.Set("Authorization", "Bearer "+api.Token)
	response, err := api.Client.Do(request) //nolint:bodyclose // the cleanup closes it
	rig.Check(t, err)
	t.Cleanup(func() { _ = response.Body.Close() })
	lines := bufio.NewScanner(response.Body)
	return func(text string) bool {
		defer time.AfterFunc(rig.Timeout, cancel).Stop()
		for lines.Scan() {
			if strings.Contains(lines.Text(), text) {
				return true
			}
		}
		rig.Check(t, ctx.Err())
		return false
	}
}

// callOverTLS sends one CDP command over a new WebSocket, and returns the reply.
func callOverTLS(t *testing.T, r *rig.Rig, client *http.Client, url, command string) string {
	t.Helper()
	conn, _, err := websocket.Dial(r.Context(), url, &websocket.DialOptions{HTTPClient: client}) //nolint:bodyclose // Dial closes it
	rig.Check(t, err)
	defer func() { _ = conn.CloseNow() }()
	rig.Check(t, conn.Write(r.Context(), websocket.MessageText, []byte(`{"id": 1, "method": `+command+`}`)))
	_, reply, err := conn.Read(r.Context())
	rig.Check(t, err)
	return string(reply)
}

func TestStandbysForwardAndTakeOverInTurn(t *testing.T) {
	t.Parallel()
	store := rig.PgBouncer(t, rig.Postgres(t), "pool_mode = session")
	first := startReplica(t, store)
	second, third := startReplica(t, store), startReplica(t, store)
	api := second.api
	awaitReadiness(t, api, http.StatusOK)
	rig.Equal(t, "the broker behind the standby", activePID(t, api), first.process.PID)

	sees := watch(t, api)
	kept := api.Take(`{"desktop": false, "ttl_ms": 3600000, "tag": "kept"}`)
	rig.Equal(t, "whether the event came through", sees(`"tag":"kept"`), true)

	t.Log("The active broker judges each caller, and trusts none as being on its machine.")
	api.Expect(401, "GET /v1/status", "", "Authorization", "Bearer wrong")
	rig.Match(t, api.Expect(400, "GET /v1/cdp?profile=%zz", ""), "percent-encoded")
	api.Expect(413, "POST /v1/leases", strings.Repeat(" ", protocol.MaxRequest+1))
	const pdpp = "DELETE /browser-surface/runs/none"
	first.api.Expect(204, pdpp, "")
	api.Expect(403, pdpp, "", "Host", strings.TrimPrefix(first.api.URL, "http://"))
	for _, broker := range []rig.API{first.api, api} {
		broker.Expect(421, "GET /v1/status", "", "Offstage-Standby", "request guess https 127.0.0.1:1")
		broker.Expect(421, "POST /", `{"op": "status"}`, "Offstage-Standby", "op guess")
	}

	t.Log("An operator's commands work beside a standby.")
	rig.Match(t, second.Must("offstage", "ps"), "kept")
	second.Must("offstage", "profile", "ls")
	events := second.Start("offstage", "events")
	rig.Await(t, "an event from the pipe", func() bool {
		second.Must("offstage", "end", api.Take(`{"desktop": false, "tag": "ended"}`).Lease)
		return strings.Contains(events.Stdout(), "ended")
	})
	events.Kill()
	rig.Match(t, second.Exits(125, "offstage", "run", "--no-desktop", "--", "true").Stderr, "is a standby.*--url")

	t.Log("A member is a member through a standby, until the token is removed.")
	ada, bob := api, api
	ada.Token, bob.Token = second.Must("offstage", "token", "add", "ada"), third.Must("offstage", "token", "add", "bob")
	ada.Expect(404, fmt.Sprint("GET /v1/leases/", kept.Lease), "")
	for _, op := range []string{"frame", "output"} {
		rig.Match(t, ada.Expect(404, fmt.Sprintf("POST /v1/leases/%d/%s", kept.Lease, op), "{}"), "there is no lease")
		err := second.Client().Call(second.Context(), op, map[string]any{"lease": kept.Lease, "wait_ms": 20000}, nil)
		rig.Match(t, fmt.Sprint(err), fmt.Sprint("lease ", kept.Lease, " has n"))
	}
	ada.Expect(403, "GET /v1/tokens", "")
	bobSees := watch(t, bob)
	second.Must("offstage", "token", "rm", "bob")
	rig.Equal(t, "whether a removed user's stream goes on", bobSees("never sent"), false)

	t.Log("No request fails during a takeover.")
	first.process.Kill()
	renew := fmt.Sprintf("POST /v1/leases/%d/renew", kept.Lease)
	api.Expect(200, renew, "")
	third.api.Expect(200, renew, "")
	ada.Expect(200, "GET /v1/status", "")
	bob.Expect(401, "GET /v1/status", "")
	rig.Equal(t, "whether the old stream goes on", sees("never sent"), false)
	active, last := second, third
	if activePID(t, api) == third.process.PID {
		active, last = third, second
	}
	active.Must("offstage", "run", "--no-desktop", "--", "true")
	active.process.Signal(syscall.SIGTERM)
	active.process.Exits(0)
	last.api.Expect(200, renew, "")
	rig.Equal(t, "the last broker", activePID(t, last.api), last.process.PID)
}

func TestAStandbyInTheSameHomeAdoptsBrowsersOverTLS(t *testing.T) {
	t.Parallel()
	rig.Need(t, "chromium")
	db, r := rig.Postgres(t), rig.New(t)
	client := writeCertificate(t, r)
	flags := []string{"--store", db.URL(), "--ports", "none", "--spares", "0", "--tls-cert", "cert.pem", "--tls-key", "key.pem"}
	r.Broker(flags, "--http", r.FirstPort)
	standby := r.Start("offstaged", "--serve", "--standby", flags, "--http", r.LastPort)
	api := r.API()
	api.URL, api.Client = fmt.Sprint("https://localhost:", r.LastPort), client
	awaitReadiness(t, api, http.StatusOK)

	b := api.Take(`{"browser": {"headless": true}, "ttl_ms": 3600000}`, "Host", fmt.Sprint("127.0.0.1:", r.FirstPort)).Browser
	rig.Equal(t, "the cdp_addr of a forwarded request", b.CDPAddr, "")
	b = rig.Decode[protocol.Grant](t, api.Expect(200, fmt.Sprint("GET /v1/leases/", r.Status().BrowserLeases[0].Lease), "")).Browser
	rig.Match(t, b.CDPURL, "^"+api.URL+"/cdp/")
	rig.Match(t, callOverTLS(t, r, client, b.WSURL, `"Target.createTarget", "params": {"url": "data:,mine"}`), "targetId")

	r.KillBroker()
	rig.Match(t, callOverTLS(t, r, client, b.WSURL, `"Target.getTargets"`), "data:,mine")
	rig.Equal(t, "the broker on the pipe", r.Status().Broker.PID, standby.PID)
	r.StopBroker()
}

// A command may restart a broker that has crashed before its standby has taken over.
func TestAStandbyReleasesTheLockWhileAnotherBrokerHasItsHome(t *testing.T) {
	t.Parallel()
	db, r := rig.Postgres(t), rig.New(t)
	r.Broker()
	standby := r.Start("offstaged", "--serve", "--standby", "--store", db.URL())
	rig.Await(t, "the standby to give way", func() bool { return strings.Contains(r.Log(), "has released the database") })
	r.StopBroker()
	r.AwaitStatus("the standby to take over", func(s protocol.Status) bool { return s.Broker.PID == standby.PID })
}

func TestAStandbyTakesOverFromAFrozenBroker(t *testing.T) {
	if testing.Short() {
		t.Skip("PostgreSQL takes 10 s to give up on a silent broker")
	}
	t.Parallel()
	store := rig.Postgres(t).URL()
	first := startReplica(t, store)
	second := startReplica(t, store)
	kept := second.api.Take(slotForAnHour)
	sees := watch(t, second.api)
	first.process.Signal(syscall.SIGSTOP)
	second.api.Expect(200, "GET /healthz", "")
	rig.Equal(t, "whether the stream from the frozen broker goes on", sees("never sent"), false)
	second.api.Expect(200, fmt.Sprint("GET /v1/leases/", kept.Lease), "")
	first.process.Signal(syscall.SIGCONT)
	rig.Match(t, first.process.Exits(1).Stderr, "another broker has taken over")
}

func TestBrokersFollowAFailoverOfTheirDatabase(t *testing.T) {
	t.Parallel()
	primary := rig.Postgres(t)
	// The lease is taken before the database is copied, so that it does not depend on how fast replication is.
	first := startReplica(t, primary.URL())
	kept := first.api.Take(slotForAnHour)
	first.process.Kill()
	promoted := rig.Replica(t, primary)

	store := postgres.URLOf(primary, promoted)
	active := startReplica(t, store)
	standby := startReplica(t, store)
	primary.Halt()
	for _, broker := range []replica{active, standby} {
		awaitReadiness(t, broker.api, http.StatusServiceUnavailable)
		broker.api.Expect(200, "GET /healthz", "")
	}
	late := startReplica(t, promoted.URL())
	rig.Await(t, "the log to say why", func() bool { return strings.Contains(late.Log(), "the server is read-only") })
	late.api.Expect(503, "GET /readyz", "")
	late.Must("offstaged", "stop")
	late.process.Exits(0)

	rig.Check(t, promoted.Promote())
	awaitReadiness(t, standby.api, http.StatusOK)
	standby.api.Expect(200, fmt.Sprint("GET /v1/leases/", kept.Lease), "")
	standby.api.Take(slotForAnHour)
}

func TestAStandbySendsNoTokenToAStranger(t *testing.T) {
	t.Parallel()
	var asked, sawToken atomic.Bool
	stranger := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		asked.Store(true)
		sawToken.CompareAndSwap(false, r.Header.Get("Authorization") != "")
	}))
	t.Cleanup(stranger.Close)
	store := rig.Postgres(t).URL()
	startReplica(t, store, "--advertise", stranger.Listener.Addr().String())
	standby := startReplica(t, store)
	standby.api.Expect(503, "GET /readyz", "")
	rig.Await(t, "the log to say why", func() bool {
		standby.api.Try(t.Context(), "GET /readyz", "")
		return strings.Contains(standby.Log(), "check its --http and --advertise")
	})
	rig.Equal(t, "whether the stranger was asked, and saw a token", []bool{asked.Load(), sawToken.Load()}, []bool{true, false})
}

func TestAStandbysMistakesAreNamed(t *testing.T) {
	t.Parallel()
	db, r := rig.Postgres(t), rig.New(t)
	rig.Match(t, r.Exits(2, "offstaged", "start", "--standby").Stderr, "--standby needs .*--store postgres://")
	rig.Match(t, r.Exits(2, "offstaged", "start", "--standby=maybe").Stderr, "true or false")
	rig.Match(t, r.Exits(2, "offstaged", "start", "--advertise", "7400").Stderr, "HOST:PORT")
	inCluster := []string{"--serve", "--standby", "--store", db.URL(), "--allocator", "kubernetes"}
	active := startReplica(t, db.URL())
	rig.Match(t, r.Exits(1, "offstaged", inCluster).Stderr, "give --kubernetes-owner")
	rig.Match(t, r.Exits(1, "offstaged", inCluster, "--kubernetes-owner", "us", "--kubernetes-template", r.Write("t.yaml", "kind: Job")).Stderr, "needs the kind Pod")
	active.process.Kill()
	for store, want := range map[string]string{
		strings.Replace(db.URL(), "offstage@", "nobody@", 1): `role "nobody" does not exist`,
		rig.PgBouncer(t, db, "pool_mode = transaction"):      "use session pooling",
	} {
		rig.Match(t, r.Exits(1, "offstaged", "--serve", "--standby", "--store", store).Stderr, want)
	}
}
