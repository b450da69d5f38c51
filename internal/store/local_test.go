package store

import (
	"bytes"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/offstage-dev/offstage/internal/lease"
)

// localRig opens one Local after another at the same path, and collects what they report.
type localRig struct {
	t       *testing.T
	path    string
	reports []string
	running bool
}

func newLocalRig(t *testing.T) *localRig {
	t.Parallel()
	return &localRig{t: t, path: filepath.Join(t.TempDir(), "state.db")}
}

func (r *localRig) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *localRig) tryOpen() (*Local, error) {
	return OpenLocal(r.t.Context(), r.path, Recovery{
		Report:  func(notice string) { r.reports = append(r.reports, notice) },
		Salvage: func(bool) lease.Stored { return lease.Stored{} },
		Running: func(lease.Record) bool { return r.running },
	})
}

func (r *localRig) open() *Local {
	r.t.Helper()
	l, err := r.tryOpen()
	r.check(err)
	r.t.Cleanup(func() { _ = l.Close() })
	return l
}

// fill stores something of every kind, closes the store, and returns what it held.
func (r *localRig) fill() lease.Stored {
	r.t.Helper()
	l := r.open()
	r.check(l.Commit(r.t.Context(), []lease.Write{
		lease.PutLease{Lease: lease.Record{ID: 1, Slot: 1}}, lease.PutLease{Lease: lease.Record{ID: 2, Slot: 2, Ports: []int{28000}}},
		lease.PutSurface{Surface: lease.SurfaceRecord{ID: "b1", Profile: "work"}}, lease.Bar{Number: 1, Name: "run"}, lease.SetCounter{Name: "lease", Value: 100},
		lease.PutUser{User: lease.User{Name: "ada", Hash: "a", Browsers: 2}}, lease.PutUser{User: lease.User{Name: "bob", Hash: "b"}},
		lease.StablePort{Port: 28999, Purpose: "a", First: 1, Last: 2},
	}))
	r.check(l.Commit(r.t.Context(), []lease.Write{lease.DropLease{Lease: 1}, lease.DropUser{Name: "bob"}}))
	stored := r.load(l)
	r.check(l.Close())
	return stored
}

func (r *localRig) load(l *Local) lease.Stored {
	r.t.Helper()
	stored, err := l.Load(r.t.Context())
	r.check(err)
	return stored
}

func (r *localRig) exec(statement string) {
	r.t.Helper()
	s, err := OpenSQLite(r.t.Context(), r.path)
	r.check(err)
	_, err = s.db.ExecContext(r.t.Context(), statement)
	r.check(err)
	r.check(s.Close())
}

// spoilPages overwrites every page but the first.
func (r *localRig) spoilPages() {
	text, err := os.ReadFile(r.path)
	r.check(err)
	r.check(os.WriteFile(r.path, append(text[:4096], bytes.Repeat([]byte{0xa5}, len(text)-4096)...), 0o600))
}

func TestDamageIsFoundAndNothingIsLost(t *testing.T) {
	for name, damage := range map[string]func(*localRig){
		"truncated":         func(r *localRig) { r.check(os.Truncate(r.path, 6000)) },
		"corrupt pages":     (*localRig).spoilPages,
		"unreadable record": func(r *localRig) { r.exec(`UPDATE leases SET record = '{"id":'`) },
		"impossible record": func(r *localRig) { r.exec(`UPDATE leases SET record = '{"id":2,"slot":-1}'`) },
		"missing table":     func(r *localRig) { r.exec(`DROP TABLE surfaces`) },
		"lost commit":       func(r *localRig) { r.exec(`UPDATE counters SET value = 1 WHERE name = 'commits'`) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newLocalRig(t)
			want := r.fill()
			r.check(Check(t.Context(), r.path))
			damage(r)
			if err := Check(t.Context(), r.path); err == nil || !strings.Contains(err.Error(), "is damaged") {
				t.Errorf("Check says %v", err)
			}
			l := r.open()
			if got := r.load(l); !reflect.DeepEqual(got, want) {
				t.Errorf("got %+v, want %+v", got, want)
			}
			if len(r.reports) != 1 || l.Notice() != r.reports[0] {
				t.Errorf("the reports are %q, and the notice is %q", r.reports, l.Notice())
			}
			r.check(Check(t.Context(), r.path))
		})
	}
}

func TestACommitThatMeetsACorruptPageSucceeds(t *testing.T) {
	r := newLocalRig(t)
	r.fill()
	l := r.open()
	_, err := l.store.db.ExecContext(t.Context(), `PRAGMA shrink_memory`) // so that the pages are read again
	r.check(err)
	r.spoilPages()
	r.check(l.Commit(t.Context(), []lease.Write{lease.PutLease{Lease: lease.Record{ID: 3}}}))
	if stored := r.load(l); len(stored.Leases) != 2 || len(stored.Surfaces) != 1 || len(r.reports) != 1 {
		t.Errorf("the store has %+v, and reported %q", stored, r.reports)
	}
}

func TestANewerDatabaseIsRefusedAndLeftInPlace(t *testing.T) {
	r := newLocalRig(t)
	r.fill()
	r.exec(`INSERT INTO goose_db_version (version_id, is_applied) VALUES (999, 1)`)
	for range 2 {
		if _, err := r.tryOpen(); err == nil || !strings.Contains(err.Error(), "newer offstage") || len(r.reports) > 0 {
			t.Fatalf("got %v, and the reports %q", err, r.reports)
		}
	}
	if err := Check(t.Context(), r.path); err == nil || !strings.Contains(err.Error(), "newer offstage") {
		t.Errorf("Check says %v", err)
	}
}

func TestADeletedDatabaseComesBackOnlyForRunningCommands(t *testing.T) {
	r := newLocalRig(t)
	r.fill()
	for _, wantLeases := range []int{1, 0} {
		r.running = wantLeases > 0
		r.check(os.Remove(r.path))
		l := r.open()
		if stored := r.load(l); len(stored.Leases) != wantLeases || stored.Counters["lease"] != 100 {
			t.Errorf("with running = %v, the store has %+v", r.running, stored)
		}
		r.check(l.Close())
	}
}

func TestTheBackupStaysSmallAndIgnoresAnUnfinishedLine(t *testing.T) {
	r := newLocalRig(t)
	l := r.open()
	for id := range lease.ID(100) {
		r.check(l.Commit(t.Context(), []lease.Write{lease.DropLease{Lease: id}, lease.PutLease{Lease: lease.Record{ID: id + 1, Tag: strings.Repeat("x", 10_000)}}}))
	}
	_, err := l.backup.file.WriteString(`{"leases":{"100":nu`)
	r.check(err)
	info, err := os.Stat(l.backup.path)
	r.check(err)
	if saved, ok := readBackup(l.backup.path); !ok || len(saved.Leases) != 1 || saved.Leases[100] == nil || info.Size() > 2*backupSlack {
		t.Errorf("the backup has %d bytes and %d leases, and its validity is %v", info.Size(), len(saved.Leases), ok)
	}
}
