// Package store keeps what must survive a broker's crash.
package store

import (
	"context"
	"database/sql"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"

	"github.com/pressly/goose/v3"

	"github.com/offstage-dev/offstage/internal/lease"
)

//go:embed migrations/*.sql
var migrations embed.FS

// Store is one broker's database.
type Store struct{ db *sql.DB }

func migrate(ctx context.Context, dialect goose.Dialect, db *sql.DB) error {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(dialect, db, files)
	if err != nil {
		return err
	}
	current, newest, err := provider.GetVersions(ctx)
	if err != nil {
		return err
	}
	if current > newest {
		return fmt.Errorf("%w (schema %d, and this one knows %d); upgrade", errNewer, current, newest)
	}
	if current < newest {
		_, err = provider.Up(ctx)
	}
	return err
}

// Close closes the database.
func (s *Store) Close() error { return s.db.Close() }

// Load returns all that is stored.
func (s *Store) Load(ctx context.Context) (lease.Stored, error) {
	stored := lease.Stored{Counters: map[string]int64{}}
	err := errors.Join(
		loadRecords(ctx, s, `SELECT record FROM leases ORDER BY id`, &stored.Leases),
		loadRecords(ctx, s, `SELECT record FROM surfaces ORDER BY length(id), id`, &stored.Surfaces),
		loadRecords(ctx, s, `SELECT record FROM named_users ORDER BY name`, &stored.Users),
		loadRecords(ctx, s, `SELECT record FROM stable_ports ORDER BY port`, &stored.Ports),
		s.each(ctx, `SELECT name, value FROM counters`, func(rows *sql.Rows) error {
			var name string
			var value int64
			err := rows.Scan(&name, &value)
			stored.Counters[name] = value
			return err
		}),
		s.each(ctx, `SELECT number, name FROM bars ORDER BY number`, func(rows *sql.Rows) error {
			var bar lease.Bar
			err := rows.Scan(&bar.Number, &bar.Name)
			stored.Bars = append(stored.Bars, bar)
			return err
		}),
	)
	return stored, err
}

func loadRecords[T any](ctx context.Context, s *Store, query string, into *[]T) error {
	return s.each(ctx, query, func(rows *sql.Rows) error {
		var text []byte
		if err := rows.Scan(&text); err != nil {
			return err
		}
		var record T
		err := json.Unmarshal(text, &record)
		*into = append(*into, record)
		return err
	})
}

func (s *Store) each(ctx context.Context, query string, scan func(*sql.Rows) error) error {
	rows, err := s.db.QueryContext(ctx, query)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := scan(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}
