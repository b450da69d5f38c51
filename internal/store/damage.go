package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/offstage-dev/offstage/internal/lease"
)

const (
	sqliteHeader = "SQLite format 3\x00"
	highestSlot  = 256
)

var (
	errNewer  = errors.New("it was written by a newer offstage")
	errBehind = errors.New("it has lost its latest changes")
)

// isDamage reports whether an error is caused by the database's contents. A full disk, a lock, a lack of
// permission and a database from a newer version are not damage, because a new file would not help.
func isDamage(err error) bool {
	if failure, ok := errors.AsType[*sqlite.Error](err); ok {
		switch failure.Code() & 0xff {
		case sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CONSTRAINT, sqlite3.SQLITE_MISMATCH:
			return true
		}
		return failure.Code() == sqlite3.SQLITE_IOERR_SHORT_READ
	}
	_, fromSystem := errors.AsType[*fs.PathError](err)
	return err != nil && !fromSystem && !errors.Is(err, errNewer) && !errors.Is(err, context.Canceled) && !errors.Is(err, context.DeadlineExceeded)
}

// checkFiles finds the damage that SQLite would overlook, or would report as a failure to open.
// This process must not have the database open, because closing any descriptor of a file drops SQLite's locks on it.
func checkFiles(path string) error {
	for _, suffix := range sqliteSuffixes {
		if info, err := os.Stat(path + suffix); err == nil && !info.Mode().IsRegular() {
			return fmt.Errorf("%s is not a file", filepath.Base(path+suffix))
		}
	}
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	header, err := io.ReadAll(io.LimitReader(file, int64(len(sqliteHeader))))
	if len(header) > 0 && string(header) != sqliteHeader {
		return errors.New("it is not a database")
	}
	return err
}

// verify checks every page and record of the database, and returns its contents.
func (s *Store) verify(ctx context.Context) (contents, error) {
	var verdict string
	if err := s.db.QueryRowContext(ctx, `PRAGMA quick_check(1)`).Scan(&verdict); err != nil {
		return contents{}, err
	} else if verdict != "ok" {
		return contents{}, fmt.Errorf("it fails SQLite's check: %.100q", verdict)
	}
	stored, err := s.Load(ctx)
	if err != nil {
		return contents{}, fmt.Errorf("a record cannot be read: %w", err)
	}
	var leases []*lease.Record
	for _, l := range stored.Leases {
		leases = append(leases, &l)
	}
	return contentsOf(stored), checkRecords(leases)
}

func checkRecords(leases []*lease.Record) error {
	for _, l := range leases {
		if l.ID < 1 || l.Slot < 0 || l.Slot > highestSlot {
			return fmt.Errorf("a record has the impossible lease %d with slot %d", l.ID, l.Slot)
		}
	}
	return nil
}

// Check returns an error that says what is wrong with the database at path, if anything. It changes nothing, so
// a broker may be using the database.
func Check(ctx context.Context, path string) error {
	err := check(ctx, path)
	if isDamage(err) {
		return fmt.Errorf("%s is damaged: %w; the next broker sets it aside and carries on, so run: offstage restart", path, err)
	} else if err != nil {
		return fmt.Errorf("cannot use the database %s: %w", path, err)
	}
	return nil
}

func check(ctx context.Context, path string) error {
	// The backup is read first, since a live broker writes it second.
	saved, _ := readBackup(backupPath(path))
	if err := checkFiles(path); err != nil {
		return err
	}
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err == nil && info.Size() == 0 {
		return errors.New("it is empty")
	}
	db, err := sql.Open("sqlite", "file:"+url.PathEscape(filepath.ToSlash(path))+"?mode=ro&_pragma=busy_timeout(5000)")
	if err != nil {
		return err
	}
	defer db.Close()
	var schema int64
	if err := db.QueryRowContext(ctx, `SELECT max(version_id) FROM goose_db_version`).Scan(&schema); err != nil {
		return err
	}
	known, _ := migrations.ReadDir("migrations")
	if schema > int64(len(known)) {
		return fmt.Errorf("%w; upgrade", errNewer)
	} else if schema < int64(len(known)) {
		return nil // its tables are not yet the ones that verify reads
	}
	found, err := (&Store{db: db}).verify(ctx)
	if err == nil && found.Counters[counterCommits] < saved.Counters[counterCommits] {
		return errBehind
	}
	return err
}
