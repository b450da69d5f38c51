package store

import (
	"errors"
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/internal/testing/rig/postgres"
)

func awaitCommit(t *testing.T, p *Postgres, writes []lease.Write) {
	t.Helper()
	rig.Await(t, "a commit to succeed", func() bool { return p.Commit(t.Context(), writes) == nil })
}

// awaitReplication waits until replica has all that p has committed.
func awaitReplication(t *testing.T, p *Postgres, replica *postgres.Server) {
	t.Helper()
	var position string
	rig.Check(t, p.db.QueryRowContext(t.Context(), `SELECT pg_current_wal_flush_lsn()::text`).Scan(&position))
	conn, err := pgx.Connect(t.Context(), replica.URL())
	rig.Check(t, err)
	defer conn.Close(t.Context())
	rig.Await(t, "the replica to catch up", func() (done bool) {
		rig.Check(t, conn.QueryRow(t.Context(), `SELECT pg_last_wal_replay_lsn() >= $1::text::pg_lsn`, position).Scan(&done))
		return done
	})
}

func TestAFailoverToAReplicaThatLags(t *testing.T) {
	t.Parallel()
	primary := rig.Postgres(t)
	replica := rig.Replica(t, primary)
	_, err := OpenPostgres(t.Context(), replica.URL(), noHooks)
	rig.Match(t, fmt.Sprint(err), "the server is read-only")

	p := mustOpen(t, postgres.URLOf(replica, primary), noHooks)
	early, late := lease.Record{ID: 1}, lease.Record{ID: 2}
	rig.Check(t, p.Commit(t.Context(), append(count(1), lease.PutLease{Lease: early}, lease.Bar{Number: 1, Name: "key"})))
	awaitReplication(t, p, replica)
	replica.Halt()
	rig.Check(t, p.Commit(t.Context(), append(count(2), lease.DropLease{Lease: early.ID}, lease.PutLease{Lease: late})))
	want, err := p.Load(t.Context())
	rig.Check(t, err)
	primary.Halt()
	rig.Check(t, replica.Resume())

	rig.Await(t, "the replica to be refused", func() bool {
		err := p.Commit(t.Context(), nil)
		if err == nil {
			t.Fatal("a heartbeat succeeded with only a replica")
		}
		return errors.Is(err, errReadOnly)
	})
	rig.Check(t, replica.Promote())
	awaitCommit(t, p, nil)
	wantStored(t, p.Store, want)
}

func TestAFailoverFromAPrimaryThatHasGoneSilent(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits for two timeouts")
	}
	t.Parallel()
	primary := rig.Postgres(t)
	replica := rig.Replica(t, primary)
	toPrimary := rig.Link(t, primary)
	p := mustOpen(t, toPrimary.URL(rig.Link(t, replica)), noHooks)
	awaitReplication(t, p, replica)
	toPrimary.Cut()
	defer toPrimary.Mend()
	rig.Check(t, replica.Promote())
	awaitCommit(t, p, count(1))
}

// Some managed databases demote a primary in this way, without closing its connections.
func TestAPrimaryThatBecomesReadOnlyIsLeft(t *testing.T) {
	t.Parallel()
	primary := rig.Postgres(t)
	replica := rig.Replica(t, primary)
	p := mustOpen(t, postgres.URLOf(primary, replica), noHooks)
	awaitReplication(t, p, replica)
	administer(t, primary.URL(), `ALTER SYSTEM SET default_transaction_read_only = on`)
	administer(t, primary.URL(), `SELECT pg_reload_conf()`)
	rig.Await(t, "a heartbeat to fail", func() bool { return errors.Is(p.Commit(t.Context(), nil), errReadOnly) })
	rig.Check(t, replica.Promote())
	awaitCommit(t, p, count(1))
}

func TestPgBouncer(t *testing.T) {
	t.Parallel()
	server := rig.Postgres(t)
	t.Run("session pooling keeps the lock and the settings", func(t *testing.T) {
		administer(t, server.URL(), `CREATE SCHEMA mine`)
		url := rig.PgBouncer(t, server, "pool_mode = session") + "&search_path=mine"
		first := mustOpen(t, url, noHooks)
		var settings string
		rig.Check(t, first.db.QueryRowContext(t.Context(), `SELECT current_schema() || ' ' || current_setting('idle_session_timeout')`).Scan(&settings))
		rig.Equal(t, "the session's settings", settings, "mine 10s")
		rig.Check(t, first.Announce(t.Context(), "here I am"))

		second, err := NewPostgres(url, noHooks)
		rig.Check(t, err)
		defer second.Close()
		var heard string
		rig.Check(t, second.AwaitLock(t.Context(), func(announcement string, _ error) {
			if heard == "" && announcement != "" {
				heard = announcement
				rig.Check(t, first.Commit(t.Context(), count(1)))
				rig.Check(t, first.Close())
			}
		}))
		rig.Equal(t, "the announcement", heard, "here I am")
		rig.Check(t, second.Own(t.Context()))
		wantStored(t, second.Store, lease.Stored{Counters: map[string]int64{"n": 1}})
	})
	t.Run("a pool of one session is enough", func(t *testing.T) {
		p := mustOpen(t, rig.PgBouncer(t, server, "pool_mode = session", "default_pool_size = 1"), noHooks)
		rig.Check(t, p.Commit(t.Context(), count(1)))
	})
	for _, settings := range [][]string{
		{"pool_mode = transaction"}, {"pool_mode = statement"}, {"pool_mode = transaction", "server_round_robin = 1", "min_pool_size = 3"},
	} {
		t.Run(fmt.Sprint(settings, " is refused"), func(t *testing.T) {
			_, err := OpenPostgres(t.Context(), rig.PgBouncer(t, server, settings...), noHooks)
			rig.Match(t, fmt.Sprint(err), "use session pooling")
		})
	}
}
