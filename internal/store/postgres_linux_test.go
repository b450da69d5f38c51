package store

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/internal/testing/rig"
)

var noHooks = Hooks{Logf: func(string, ...any) {}, Superseded: func() {}}

func administer(t *testing.T, url, statement string) {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	rig.Check(t, err)
	defer conn.Close(t.Context())
	_, err = conn.Exec(t.Context(), statement)
	rig.Check(t, err)
}

func mustOpen(t *testing.T, url string, hooks Hooks) *Postgres {
	t.Helper()
	p, err := OpenPostgres(t.Context(), url, hooks)
	rig.Check(t, err)
	t.Cleanup(func() { _ = p.Close() })
	return p
}

func count(n int64) []lease.Write { return []lease.Write{lease.SetCounter{Name: "n", Value: n}} }

func TestPostgres(t *testing.T) {
	t.Parallel()
	server, schemas := rig.Postgres(t), 0
	testStore(t, func(t *testing.T) opener {
		schemas++
		administer(t, server.URL(), fmt.Sprint("CREATE SCHEMA s", schemas))
		return func() (*Store, error) {
			p, err := OpenPostgres(t.Context(), fmt.Sprint(server.URL(), "&search_path=s", schemas), noHooks)
			if err != nil {
				return nil, err
			}
			return p.Store, nil
		}
	})
}

func TestASecondBrokerWaitsForTheFirstToGo(t *testing.T) {
	t.Parallel()
	url := rig.Postgres(t).URL()
	first := mustOpen(t, url, noHooks)
	waiting, opened := make(chan struct{}), make(chan *Postgres)
	go func() {
		p, _ := OpenPostgres(context.Background(), url, Hooks{Logf: func(string, ...any) { close(waiting) }})
		opened <- p
	}()
	<-waiting
	rig.Check(t, first.Commit(t.Context(), count(1)))
	rig.Check(t, first.Close())
	second := <-opened
	defer second.Close()
	wantStored(t, second.Store, lease.Stored{Counters: map[string]int64{"n": 1}})
}

// The second broker has exited, so the lock is free. Only the name in the owner table tells the first broker
// that it has been superseded.
func TestASupersededBrokerWritesNothing(t *testing.T) {
	t.Parallel()
	url, told := rig.Postgres(t).URL(), false
	first := mustOpen(t, url, Hooks{Superseded: func() { told = true }})
	administer(t, url, `SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'offstaged'`)
	second := mustOpen(t, url, noHooks)
	rig.Check(t, second.Commit(t.Context(), count(2)))
	rig.Check(t, second.Close())

	rig.Await(t, "the first to find out", func() bool {
		err := first.Commit(t.Context(), count(1))
		if err == nil {
			t.Fatal("its commit succeeded")
		}
		return errors.Is(err, ErrSuperseded)
	})
	rig.Equal(t, "its broker was told", told, true)
	wantStored(t, mustOpen(t, url, noHooks).Store, lease.Stored{Counters: map[string]int64{"n": 2}})
}

func TestAnErrorDoesNotShowThePassword(t *testing.T) {
	for _, url := range []string{"postgres://me:hunter2@/db?host=" + t.TempDir(), "postgres://me:hunter2/x@127.0.0.1:none/db"} {
		if _, err := OpenPostgres(t.Context(), url, noHooks); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gave %v", url, err)
		}
	}
}
