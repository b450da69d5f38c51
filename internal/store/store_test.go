package store

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/offstage-dev/offstage/internal/browser/spec"
	"github.com/offstage-dev/offstage/internal/lease"
)

// opener opens the same database each time it is called. The database is empty at first.
type opener func() (*Store, error)

// testStore tests the behaviour that a Store must have on any database.
func testStore(t *testing.T, fresh func(*testing.T) opener) {
	t.Run("RoundTrip", func(t *testing.T) { testRoundTrip(t, fresh(t)) })
	t.Run("AllOrNothing", func(t *testing.T) { testAllOrNothing(t, fresh(t)) })
	t.Run("NewerSchemaIsRefused", func(t *testing.T) { testNewerSchemaIsRefused(t, fresh(t)) })
	t.Run("Bars", func(t *testing.T) { testBars(t, fresh(t)) })
	t.Run("StablePorts", func(t *testing.T) { testStablePorts(t, fresh(t)) })
	t.Run("StopsAreBounded", func(t *testing.T) { testStopsAreBounded(t, fresh(t)) })
}

func (open opener) must(t *testing.T) *Store {
	t.Helper()
	s, err := open()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func mustCommit(t *testing.T, s *Store, writes ...lease.Write) {
	t.Helper()
	if err := s.Commit(t.Context(), writes); err != nil {
		t.Fatal(err)
	}
}

func wantStored(t *testing.T, s *Store, want lease.Stored) {
	t.Helper()
	if got, err := s.Load(t.Context()); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("loaded %+v, %v\n  want %+v", got, err, want)
	}
}

func testBars(t *testing.T, open opener) {
	s := open.must(t)
	first, second, third := lease.Bar{Number: 9, Name: "c"}, lease.Bar{Number: 10, Name: "b"}, lease.Bar{Number: 1 << 40, Name: "a"}
	mustCommit(t, s, third, first, second)
	mustCommit(t, s, second, lease.DropBar{Number: first.Number}, lease.DropBar{Number: 1})
	wantStored(t, s, lease.Stored{Counters: map[string]int64{}, Bars: []lease.Bar{second, third}})
}

func testStablePorts(t *testing.T, open opener) {
	s := open.must(t)
	low, high := lease.StablePort{Port: 9999, Purpose: "a", First: 1, Last: 1 << 40}, lease.StablePort{Port: 65535, Purpose: "b", First: 3, Last: 3}
	mustCommit(t, s, lease.StablePort{Port: high.Port, Purpose: "replaced"}, low)
	mustCommit(t, s, high)
	wantStored(t, s, lease.Stored{Counters: map[string]int64{}, Ports: []lease.StablePort{low, high}})
}

func testRoundTrip(t *testing.T, open opener) {
	const odd = "Work (José) '); DROP TABLE leases; -- \x00\n$1"
	at := time.Date(2030, 1, 2, 3, 4, 5, 6, time.UTC)
	full := lease.Record{
		ID: 1 << 40, Tag: odd, Client: 7, Taken: at, Slot: 2, Desktop: "d2", Env: map[string]string{"DISPLAY": ":9"},
		Ports: []int{7000, 7001}, Log: true, Surface: "s10", Profile: odd, Secret: "hush", CDPPort: 9001,
		Holds: []lease.Holder{{Process: lease.Process{Boot: "b", PID: 8, Start: 1<<64 - 1}, Shim: true}},
		TTL:   time.Minute, Expires: at.Add(time.Minute), Key: "k", Asked: "x", Revoked: lease.ReasonOperator,
	}
	warm := lease.SurfaceRecord{ID: "s10", State: "ready", Profile: odd, Spec: spec.Spec{Options: spec.Options{Headless: true, Locale: "de"}}, Retained: true, Handle: odd, IdleSince: at}
	going := lease.SurfaceRecord{ID: "s9", State: "stopping", CopyOf: odd, Reason: lease.ReasonReleased}

	s := open.must(t)
	wantStored(t, s, lease.Stored{Counters: map[string]int64{}})
	mustCommit(t, s,
		lease.PutLease{Lease: lease.Record{ID: full.ID}}, lease.PutLease{Lease: lease.Record{ID: 2}}, lease.PutLease{Lease: lease.Record{ID: 3}},
		lease.PutSurface{Surface: lease.SurfaceRecord{ID: "s10"}}, lease.PutSurface{Surface: lease.SurfaceRecord{ID: "s1"}},
		lease.SetCounter{Name: "lease", Value: 100})
	mustCommit(t, s,
		lease.PutLease{Lease: full}, lease.DropLease{Lease: 2}, lease.DropLease{Lease: 99},
		lease.PutSurface{Surface: warm}, lease.PutSurface{Surface: going}, lease.DropSurface{Surface: lease.SurfaceRecord{ID: "s1"}, At: at},
		lease.SetCounter{Name: "lease", Value: 1 << 41})
	if err := s.Close(); err != nil {
		t.Fatal(err)
	}
	wantStored(t, open.must(t), lease.Stored{
		Leases: []lease.Record{{ID: 3}, full}, Surfaces: []lease.SurfaceRecord{going, warm}, Counters: map[string]int64{"lease": 1 << 41},
	})
}

func testAllOrNothing(t *testing.T, open opener) {
	s := open.must(t)
	mustCommit(t, s, lease.PutLease{Lease: lease.Record{ID: 1}})
	unwritable := lease.Record{ID: 2, Taken: time.Date(10_000, 1, 1, 0, 0, 0, 0, time.UTC)} // JSON has no such year
	if s.Commit(t.Context(), []lease.Write{lease.DropLease{Lease: 1}, lease.SetCounter{Name: "a", Value: 1}, lease.PutLease{Lease: unwritable}}) == nil {
		t.Fatal("the commit should have failed")
	}
	mustCommit(t, s, lease.SetCounter{Name: "b", Value: 2})
	wantStored(t, s, lease.Stored{Leases: []lease.Record{{ID: 1}}, Counters: map[string]int64{"b": 2}})
}

func testNewerSchemaIsRefused(t *testing.T, open opener) {
	s := open.must(t)
	if _, err := s.db.ExecContext(t.Context(), `INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, true)`); err != nil {
		t.Fatal(err)
	}
	_ = s.Close()
	if _, err := open(); err == nil || !strings.Contains(err.Error(), "newer offstage (schema 9999") {
		t.Errorf("got %v, want an error that names the newer schema", err)
	}
}

func testStopsAreBounded(t *testing.T, open opener) {
	s := open.must(t)
	var writes []lease.Write
	for i := range keptStops + 5 {
		surface := lease.SurfaceRecord{ID: lease.SurfaceID(fmt.Sprint("s", i+1)), Reason: lease.ReasonIdleTTL}
		writes = append(writes, lease.DropSurface{Surface: surface, At: time.Unix(int64(i), 0)})
	}
	mustCommit(t, s, writes...)
	var kept int
	var surface, reason, at string
	row := s.db.QueryRowContext(t.Context(), `SELECT (SELECT count(*) FROM stops), surface, reason, stopped_at FROM stops ORDER BY number LIMIT 1`)
	if err := row.Scan(&kept, &surface, &reason, &at); err != nil {
		t.Fatal(err)
	}
	if kept != keptStops || surface != "s6" || reason != "idle_ttl" || at != "1970-01-01T00:00:05Z" {
		t.Errorf("%d stops are kept, the oldest being %s for %s at %s", kept, surface, reason, at)
	}
}
