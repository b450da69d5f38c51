//go:build linux

package remote

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/offstage-dev/offstage/internal/browser/devtools"
	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

const slotForAnHour = `{"desktop": false, "ttl_ms": 3600000}`

func awaitReadiness(t *testing.T, api rig.API, want int) {
	t.Helper()
	rig.Await(t, fmt.Sprint("/readyz to answer ", want), func() bool {
		status, _ := api.Try(t.Context(), "GET /readyz", "")
		return status == want
	})
}

func TestLeasesOutliveARestartOfTheDatabase(t *testing.T) {
	t.Parallel()
	db, r := rig.Postgres(t), rig.New(t)
	r.Broker("--store", db.URL())
	api := r.API()
	kept, dropped := api.Take(slotForAnHour), api.Take(slotForAnHour)

	db.Halt()
	awaitReadiness(t, api, http.StatusServiceUnavailable)
	api.Expect(200, "GET /healthz", "")
	rig.Match(t, api.Expect(503, "POST /v1/leases", slotForAnHour), "lost its database")
	rig.Match(t, r.Must("offstage", "ps"), "Problem: the broker has lost its database")
	r.Setenv("OFFSTAGE_TOKEN", api.Token)
	rig.Match(t, r.Exits(125, "offstage", "run", "--url", api.URL, "--browser", "--ttl", "1h", "--wait-timeout", "1s", "--", "true").Stderr, "lost its database")
	api.Try(t.Context(), fmt.Sprint("DELETE /v1/leases/", dropped.Lease), "")

	rig.Check(t, db.Resume())
	awaitReadiness(t, api, http.StatusOK)
	later := api.Take(slotForAnHour)
	r.KillBroker()
	r.Broker("--store", db.URL())
	leases := r.AwaitLeases(2)
	rig.Equal(t, "the leases", []int64{leases[0].Lease, leases[1].Lease}, []int64{kept.Lease, later.Lease})
}

func TestABrokerWithoutItsDatabaseLetsNobodyAtAProfile(t *testing.T) {
	t.Parallel()
	rig.Need(t, "chromium")
	db, r := rig.Postgres(t), rig.New(t)
	r.Broker("--store", db.URL())
	api := r.API()
	url := api.Take(`{"browser": {"profile": "work", "headless": true}, "ttl_ms": 3600000}`).Browser.CDPURL
	r.LogIn(url, "ada")
	conn, err := devtools.Dial(r.Context(), url)
	rig.Check(t, err)
	defer conn.Close()

	db.Halt()
	rig.Await(t, "the connection to be cut", func() bool { return conn.Call(r.Context(), "Browser.getVersion", nil, nil) != nil })
	answers := func() bool {
		status, _ := rig.Fetch(t.Context(), api.Client, "GET", url+"/json/version", "")
		return status == http.StatusOK
	}
	rig.Equal(t, "whether a new one is let in", answers(), false)
	rig.Check(t, db.Resume())
	rig.Await(t, "the same URL to work again", answers)
	rig.Equal(t, "the login", r.User(url), "ada")
}

// load requests slots from any broker that will grant one, and records the grants.
type load struct {
	mu      sync.Mutex
	granted []protocol.Grant
}

func (l *load) press(ctx context.Context, t *testing.T, api rig.API) {
	for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		if status, reply := api.Try(ctx, "POST /v1/leases", slotForAnHour); status == http.StatusOK {
			l.mu.Lock()
			l.granted = append(l.granted, rig.Decode[protocol.Grant](t, reply))
			l.mu.Unlock()
		}
	}
}

func (l *load) awaitMore(t *testing.T) {
	t.Helper()
	count := func() int { l.mu.Lock(); defer l.mu.Unlock(); return len(l.granted) }
	before := count()
	rig.Await(t, "more grants", func() bool { return count() > before+3 })
}

func TestABrokerThatIsCutOffGivesWayToItsSuccessor(t *testing.T) {
	if testing.Short() {
		t.Skip("PostgreSQL takes 10 s to give up on a silent broker")
	}
	t.Parallel()
	db := rig.Postgres(t)
	link, old, successor := rig.Link(t, db), rig.New(t), rig.New(t)
	doomed := old.Start("offstaged", "--serve", "--max", 256, "--store", link.URL())
	old.AwaitStatus("the first broker", func(protocol.Status) bool { return true })
	oldAPI := old.API()

	var l load
	var pressing sync.WaitGroup
	ctx, enough := context.WithCancel(t.Context())
	defer pressing.Wait()
	defer enough()
	pressing.Go(func() { l.press(ctx, t, oldAPI) })
	l.awaitMore(t)
	link.Cut()
	successor.Broker("--max", 256, "--store", db.URL())
	awaitReadiness(t, oldAPI, http.StatusServiceUnavailable)
	newAPI := successor.API()
	pressing.Go(func() { l.press(ctx, t, newAPI) })
	l.awaitMore(t)
	link.Mend()
	rig.Match(t, doomed.Exits(1).Stderr, "another broker has taken over")
	enough()
	pressing.Wait()

	slots := map[int]int64{}
	for _, grant := range l.granted {
		if other, taken := slots[grant.Slot]; taken {
			t.Errorf("slot %d went to lease %d and to lease %d", grant.Slot, other, grant.Lease)
		}
		slots[grant.Slot] = grant.Lease
		now := rig.Decode[protocol.Grant](t, newAPI.Expect(200, fmt.Sprint("GET /v1/leases/", grant.Lease), ""))
		rig.Equal(t, "an acknowledged lease's slot", now.Slot, grant.Slot)
	}
}

func TestTheStoresPasswordStaysOutOfSight(t *testing.T) {
	t.Parallel()
	db, r := rig.Postgres(t), rig.New(t)
	pid := r.Broker("--store", db.URL()+"&password=hunter2")
	shown := r.Processes()[pid] + r.Must("offstage", "ps", "--json") + r.Log() + r.Exits(2, "offstaged", "--store", "mysql://me:hunter2@db").Stderr
	if strings.Contains(shown, "hunter2") {
		t.Errorf("it is in:\n%s", shown)
	}
	lease := r.API().Take(slotForAnHour).Lease
	r.KillBroker()
	r.Must("offstage", "ps") // this starts a broker with the previous broker's settings
	rig.Equal(t, "the adopted lease", r.AwaitLeases(1)[0].Lease, lease)
}

func TestAMissingDatabaseIsNamed(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	rig.Match(t, r.Exits(1, "offstaged", "start", "--store", "postgres://me@/db?host="+r.Dir).Stderr, "cannot use the database.*")
}
