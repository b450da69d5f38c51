package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"

	"github.com/offstage-dev/offstage/internal/lease"
)

const (
	// commitTimeout is how long a commit may take before the connection to PostgreSQL counts as lost.
	commitTimeout = 5 * time.Second
	// idleTimeout is how long PostgreSQL lets a silent broker keep the lock. By then that broker knows that it has
	// lost its connection.
	idleTimeout = 2 * commitTimeout
)

// ErrSuperseded means that another broker has taken over the store, so this broker's state is stale.
var ErrSuperseded = errors.New("another broker has taken over the database")

// Postgres is a Store that only one broker can use at a time. Every statement goes over the one connection that
// holds an advisory lock, so none succeeds without the lock. The caller must call Commit every few seconds, even
// with no writes, to keep the lock.
//
// The owner table has one row of text: the name of the broker that took the store last, then a space and that
// broker's announcement, if it has made one.
type Postgres struct {
	*Store
	hooks     Hooks
	connector *connector
	name      string // this broker's name in the owner table

	locked      atomic.Bool // a new connection must take the lock
	owning      atomic.Bool // name has been written to the owner table
	reconnected atomic.Bool // the connection has been replaced since the tables were last known to match committed
	committed   snapshot    // used only by Own and Commit
}

// Hooks are the callbacks through which a Postgres reports to its broker.
type Hooks struct {
	Logf func(format string, args ...any)
	// Superseded is called when ErrSuperseded occurs. No operation succeeds after that.
	Superseded func()
}

// OpenPostgres opens and locks the database at a URL, creating or upgrading its tables as needed.
func OpenPostgres(ctx context.Context, url string, hooks Hooks) (*Postgres, error) {
	p, err := NewPostgres(url, hooks)
	if err != nil {
		return nil, err
	}
	if err = p.awaitPredecessor(ctx); err == nil {
		err = p.Own(ctx)
	}
	if err != nil {
		_ = p.Close()
		return nil, err
	}
	return p, nil
}

// NewPostgres returns a store that has not connected yet. Call AwaitLock and then Own before using it.
func NewPostgres(url string, hooks Hooks) (*Postgres, error) {
	c, err := newConnector(url)
	if err != nil {
		return nil, err
	}
	p := &Postgres{hooks: hooks, connector: c, name: rand.Text()}
	p.Store = &Store{db: stdlib.OpenDB(*c.config, stdlib.OptionBeforeConnect(c.orderHosts), stdlib.OptionAfterConnect(p.admit))}
	p.db.SetMaxOpenConns(1)
	return p, nil
}

func unusable(err error) error { return fmt.Errorf("cannot use the database: %w", err) }

// admit runs for each new connection, and decides whether it may join the pool.
func (p *Postgres) admit(ctx context.Context, conn *pgx.Conn) error {
	err := p.connector.prepare(ctx, conn)
	if err == nil && p.locked.Load() {
		err = p.relock(ctx, conn)
	}
	if err != nil {
		_ = conn.Close(ctx)
	}
	return err
}

// disconnect closes the connection, and so releases the lock. The next statement opens a new connection.
func (p *Postgres) disconnect() {
	p.db.SetMaxIdleConns(0)
	p.db.SetMaxIdleConns(1)
}

// Own creates or upgrades the tables, and records that this broker has taken the store. The lock must be held.
func (p *Postgres) Own(ctx context.Context) error {
	err := migrate(ctx, goose.DialectPostgres, p.db)
	if err == nil {
		_, err = p.db.ExecContext(ctx, `UPDATE owner SET broker = $1`, p.name)
	}
	if err == nil {
		p.owning.Store(true)
		p.committed, err = p.takeSnapshot(ctx)
	}
	if err != nil {
		return unusable(err)
	}
	return nil
}

// Announce stores a text that AwaitLock reports to the brokers that wait for this one's lock.
func (p *Postgres) Announce(ctx context.Context, announcement string) error {
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	if _, err := p.db.ExecContext(ctx, `UPDATE owner SET broker = $1`, p.name+" "+announcement); err != nil {
		return unusable(err)
	}
	return nil
}

func parseOwner(row string) (name, announcement string) {
	name, announcement, _ = strings.Cut(row, " ")
	return name, announcement
}

// Commit stores all of the writes, or none. Even if there are no writes, success shows that this broker still
// owns the store, and that the server still accepts writes. Calls must not overlap.
func (p *Postgres) Commit(ctx context.Context, writes []lease.Write) error {
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	b, err := gather(writes)
	switch {
	case err != nil:
	case len(writes) == 0:
		// This changes nothing, but a server that has become read-only refuses it.
		_, err = p.db.ExecContext(ctx, `UPDATE owner SET broker = broker WHERE false`)
	default:
		err = p.commitBatch(ctx, b)
	}
	if err == nil {
		p.committed.add(b)
		if p.reconnected.Swap(false) {
			if err = p.repair(ctx); err != nil {
				p.reconnected.Store(true)
			}
		}
	}
	if hasCode(err, readOnlyTransaction) { // a new connection may lead to the new primary
		p.disconnect()
		return errReadOnly
	}
	return err
}
