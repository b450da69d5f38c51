package store

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
)

const (
	// lockTimeout is how long a new broker that is not a standby waits for its predecessor's lock.
	lockTimeout = 3 * idleTimeout
	// lockInterval is the time between attempts to take the lock. Blocking in pg_advisory_lock instead would not
	// notice a server that has gone silent, and would be cut short by a role's statement_timeout.
	lockInterval = 100 * time.Millisecond
	// retryInterval is the time between a standby's attempts to connect.
	retryInterval = time.Second
	// headStart is how long a standby leaves the lock alone after an outage of the database, so that the active
	// broker, which reconnects every second, keeps its role and its clients.
	headStart = 3 * time.Second

	// tryLock gives each schema a lock of its own.
	tryLock = `pg_try_advisory_lock(hashtext('offstage'), hashtext(coalesce(current_schema(), '')))`
)

// poll takes the lock if it is free and take is true, and reports whether it did.
func (p *Postgres) poll(ctx context.Context, take bool) (locked bool, err error) {
	var readOnly bool
	// The lock alone proves nothing, because a read-only server grants it too.
	err = p.db.QueryRowContext(ctx, `SELECT current_setting('transaction_read_only')::bool, CASE WHEN $1 THEN `+tryLock+` ELSE false END`, take).
		Scan(&readOnly, &locked)
	if readOnly {
		p.disconnect()
		return false, errReadOnly
	}
	p.locked.Store(locked)
	return locked, err
}

// awaitPredecessor takes the lock, waiting up to lockTimeout for another broker to release it.
func (p *Postgres) awaitPredecessor(ctx context.Context) error {
	waiting, cancel := context.WithTimeout(ctx, lockTimeout)
	defer cancel()
	for waited := false; ; waited = true {
		switch locked, err := p.poll(waiting, true); {
		case locked:
			return nil
		case waited && errors.Is(waiting.Err(), context.DeadlineExceeded):
			return unusable(errors.New("another broker has it, and is alive; stop that one, start this one with --standby, or give it a database of its own"))
		case err != nil:
			return unusable(err)
		case !waited:
			p.hooks.Logf("another broker has the database; waiting up to %s for it to go", lockTimeout)
		}
		pause(waiting, lockInterval)
	}
}

// AwaitLock takes the lock, however long that takes. After each attempt it calls report, either with the
// announcement of the broker that took the store last, which may be "", or with the reason why the database cannot be
// reached. It fails only if ctx ends, or if the settings for the database can never work.
func (p *Postgres) AwaitLock(ctx context.Context, report func(announcement string, problem error)) error {
	var reached, outage bool
	var yieldUntil time.Time
	for ctx.Err() == nil {
		locked, announcement, err := p.attempt(ctx, !outage && time.Now().After(yieldUntil))
		switch {
		case locked:
			return nil
		case ctx.Err() != nil:
		case !reached && isMisconfigured(err):
			return unusable(err)
		case err != nil:
			outage = true
			report("", err)
			pause(ctx, retryInterval)
		default:
			if outage && announcement != "" {
				yieldUntil = time.Now().Add(headStart)
			}
			reached, outage = true, false
			report(announcement, nil)
			pause(ctx, lockInterval)
		}
	}
	return ctx.Err()
}

func (p *Postgres) attempt(ctx context.Context, take bool) (locked bool, announcement string, err error) {
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	// A connection that is replaced without an error is a sign of an outage too.
	connections := p.connector.connections.Load()
	var row string
	if err := p.db.QueryRowContext(ctx, `SELECT broker FROM owner`).Scan(&row); err != nil && !hasCode(err, undefinedTable) {
		return false, "", err
	}
	if connections > 0 && p.connector.connections.Load() != connections && take {
		return false, "", errors.New("the connection was lost")
	}
	_, announcement = parseOwner(row)
	locked, err = p.poll(ctx, take)
	return locked, announcement, err
}

// Unlock releases the lock that AwaitLock took. It must not be called after Own.
func (p *Postgres) Unlock(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	p.locked.Store(false)
	if _, err := p.db.ExecContext(ctx, `SELECT pg_advisory_unlock_all()`); err != nil {
		p.disconnect()
	}
}

// relock takes the lock on a new connection, and checks that no other broker has owned the store meanwhile.
func (p *Postgres) relock(ctx context.Context, conn *pgx.Conn) error {
	var locked bool
	if err := conn.QueryRow(ctx, `SELECT `+tryLock).Scan(&locked); err != nil {
		return err
	}
	if p.owning.Load() {
		var row string
		if err := conn.QueryRow(ctx, `SELECT broker FROM owner`).Scan(&row); err != nil {
			return err
		}
		if name, _ := parseOwner(row); name != p.name {
			p.hooks.Superseded()
			return ErrSuperseded
		}
		p.reconnected.Store(true)
	}
	if !locked {
		return errors.New("its lock is still with an earlier connection")
	}
	return nil
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
