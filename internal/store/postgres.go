package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"

	"github.com/offstage-dev/offstage/internal/lease"
)

const (
	// commitPatience is how long PostgreSQL may take over a commit before it counts as lost.
	commitPatience = 5 * time.Second
	// silence is how long PostgreSQL lets a quiet broker keep the lock. By then that broker knows it is cut off.
	silence = 2 * commitPatience
	// lockPatience is how long a new broker waits for its predecessor's lock.
	lockPatience = 3 * silence

	// lockKey gives each schema a lock of its own.
	lockKey = `hashtext('offstage'), hashtext(coalesce(current_schema(), ''))`
)

// ErrSuperseded means that another broker has taken the store, so that all we know of it is stale.
var ErrSuperseded = errors.New("another broker has taken over the database")

// Postgres is a Store that one broker has at a time. Every statement goes over
// the one connection that holds an advisory lock, so none succeeds without it.
// It must be given a Commit, if only an empty one, every few seconds.
type Postgres struct {
	*Store
	hooks  Hooks
	name   string      // ours, in the owner table
	owning atomic.Bool // name has been written there
}

// Hooks are how a Postgres speaks to its broker.
type Hooks struct {
	Logf func(format string, args ...any)
	// Superseded is called on meeting ErrSuperseded, after which nothing will succeed.
	Superseded func()
}

// OpenPostgres takes the database at a URL, making or upgrading its tables as needed.
func OpenPostgres(ctx context.Context, url string, hooks Hooks) (*Postgres, error) {
	config, err := pgx.ParseConfig(url)
	if err != nil {
		// Its message quotes the URL, and a malformed one can hide its password from the redaction.
		return nil, errors.New("--store is not a URL that PostgreSQL would take; check its port and parameters, and percent-encode its password")
	}
	config.ConnectTimeout = commitPatience
	config.RuntimeParams["application_name"] = "offstaged"
	config.RuntimeParams["idle_session_timeout"] = fmt.Sprint(silence.Milliseconds())
	config.RuntimeParams["idle_in_transaction_session_timeout"] = fmt.Sprint(silence.Milliseconds())

	p := &Postgres{hooks: hooks, name: rand.Text()}
	p.Store = &Store{db: stdlib.OpenDB(*config, stdlib.OptionAfterConnect(p.lock))}
	p.db.SetMaxOpenConns(1)
	if err = p.db.PingContext(ctx); err == nil {
		err = migrate(ctx, goose.DialectPostgres, p.db)
	}
	if err == nil {
		_, err = p.db.ExecContext(ctx, `UPDATE owner SET broker = $1`, p.name)
	}
	if err != nil {
		_ = p.Close()
		return nil, fmt.Errorf("cannot use the database: %w", err)
	}
	p.owning.Store(true)
	return p, nil
}

// lock admits a new connection to the pool only once that holds the lock.
func (p *Postgres) lock(ctx context.Context, conn *pgx.Conn) error {
	var locked bool
	err := conn.QueryRow(ctx, `SELECT pg_try_advisory_lock(`+lockKey+`)`).Scan(&locked)
	switch {
	case err != nil:
	case p.owning.Load():
		err = p.resume(ctx, conn, locked)
	case !locked:
		err = p.awaitLock(ctx, conn)
	}
	if err != nil {
		_ = conn.Close(ctx)
	}
	return err
}

func (p *Postgres) awaitLock(ctx context.Context, conn *pgx.Conn) error {
	p.hooks.Logf("another broker has the database; waiting up to %s for it to go", lockPatience)
	waiting, cancel := context.WithTimeout(ctx, lockPatience)
	defer cancel()
	_, err := conn.Exec(waiting, `SELECT pg_advisory_lock(`+lockKey+`)`)
	if errors.Is(waiting.Err(), context.DeadlineExceeded) {
		return errors.New("another broker has it, and is alive; stop that one, or give this one a database of its own")
	}
	return err
}

// resume checks that nobody has had the store while we were without the lock.
func (p *Postgres) resume(ctx context.Context, conn *pgx.Conn, locked bool) error {
	var owner string
	switch err := conn.QueryRow(ctx, `SELECT broker FROM owner`).Scan(&owner); {
	case err != nil:
		return err
	case owner != p.name:
		p.hooks.Superseded()
		return ErrSuperseded
	case !locked:
		return errors.New("its lock is still with an earlier connection")
	}
	return nil
}

// Commit stores all of the writes, or none. Even with none to store, success shows that the store is ours.
func (p *Postgres) Commit(ctx context.Context, writes []lease.Write) error {
	ctx, cancel := context.WithTimeout(ctx, commitPatience)
	defer cancel()
	if len(writes) == 0 {
		_, err := p.db.ExecContext(ctx, `SELECT 1`)
		return err
	}
	return p.Store.Commit(ctx, writes)
}
