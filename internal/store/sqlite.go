package store

import (
	"context"
	"database/sql"
	"fmt"
	"net/url"
	"os"
	"path/filepath"

	"github.com/pressly/goose/v3"
	_ "modernc.org/sqlite" // the driver
)

// OpenSQLite opens the database in a file, making or upgrading it as needed.
func OpenSQLite(ctx context.Context, path string) (*Store, error) {
	// Create the file first, because it holds leases' secrets and SQLite would make it world-readable.
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if _ = file.Close(); err != nil {
		return nil, err
	}

	// A commit only has to survive the process's exit, because after a power cut there is nothing left to adopt.
	const options = "?_pragma=busy_timeout(5000)&_pragma=synchronous(normal)"
	db, err := sql.Open("sqlite", "file:"+url.PathEscape(filepath.ToSlash(path))+options)
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1)
	if err := prepareSQLite(ctx, db, info.Size() == 0); err != nil {
		_ = db.Close()
		return nil, fmt.Errorf("cannot use the database %s: %w", path, err)
	}
	return &Store{db: db}, nil
}

// prepareSQLite turns on the write-ahead log, and makes or upgrades the tables.
func prepareSQLite(ctx context.Context, db *sql.DB, isNew bool) error {
	setup := `PRAGMA journal_mode = wal`
	if isNew {
		// The first request waits for this, and an empty database has nothing to lose in a power cut. So do not
		// wait for the disk, which would otherwise be flushed six times.
		setup = `PRAGMA synchronous = off; ` + setup
	}
	if _, err := db.ExecContext(ctx, setup); err != nil {
		return err
	}
	if err := migrate(ctx, goose.DialectSQLite3, db); err != nil {
		return err
	}
	_, err := db.ExecContext(ctx, `PRAGMA synchronous = normal`)
	return err
}
