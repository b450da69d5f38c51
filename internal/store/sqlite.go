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
	// It holds leases' secrets, and SQLite would make it readable by all.
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	_ = file.Close()

	// A commit need only outlive the process: after a power cut there is nothing left to adopt.
	const options = "?_pragma=busy_timeout(5000)&_pragma=journal_mode(wal)&_pragma=synchronous(normal)"
	db, err := sql.Open("sqlite", "file:"+url.PathEscape(filepath.ToSlash(path))+options)
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1)
	if err := migrate(ctx, goose.DialectSQLite3, db); err != nil {
		_ = db.Close()
		return nil, fmt.Errorf("cannot use the database %s: %w", path, err)
	}
	return &Store{db: db}, nil
}
