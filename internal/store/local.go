package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/internal/util/text"
)

// counterCommits numbers the commits. If the backup has a higher number than the database, the database has lost
// some. Nothing else would show that, because SQLite silently ignores a damaged write-ahead log.
const counterCommits = "commits"

// DamagedInfix is in the name of each file that has been set aside.
const DamagedInfix = ".damaged-"

// sqliteSuffixes end the names of the files that make up one database.
var sqliteSuffixes = []string{"", "-wal", "-shm"}

func backupPath(path string) string { return filepath.Join(filepath.Dir(path), "backup.jsonl") }

// Files returns the paths of all the files that a Local at path keeps.
func Files(path string) []string {
	return []string{path, path + "-wal", path + "-shm", backupPath(path)}
}

// Recovery is what a Local needs from its broker when the database is lost.
type Recovery struct {
	// Report is given a sentence about each damaged database that is set aside.
	Report func(string)
	// Salvage returns what can be learnt from the machine when the backup is lost too.
	// Damaged is false if the database is merely missing, as it is at the first start.
	Salvage func(damaged bool) lease.Stored
	// Running reports whether a process or a TTL still keeps the lease.
	Running func(lease.Record) bool
}

// Local is a SQLite store that survives the loss of its database. It keeps the contents in memory and in
// a backup file as well, and builds a new database from them when the old one is deleted or damaged.
type Local struct {
	path     string
	recovery Recovery
	notice   atomic.Pointer[notice] // the latest, or nil

	mu       sync.Mutex
	store    *Store                 // nil after a rebuild has failed
	opened   map[string]fs.FileInfo // the files that store has open
	contents contents
	backup   backup
}

// notice describes a damaged database, and names the file that it was moved to.
type notice struct{ file, text string }

// OpenLocal opens the database at path. It sets a damaged one aside, but refuses one from a newer version.
func OpenLocal(ctx context.Context, path string, recovery Recovery) (*Local, error) {
	l := &Local{path: path, recovery: recovery, backup: backup{path: backupPath(path)}}
	saved, hasBackup := readBackup(l.backup.path)
	info, err := os.Lstat(path)
	missing := errors.Is(err, fs.ErrNotExist)
	switch {
	case missing:
		err = nil
	case err == nil && info.Size() == 0:
		err = errors.New("it is empty")
	default:
		if err = l.open(ctx); err == nil {
			l.contents, err = l.store.verify(ctx)
		}
		if err == nil && l.contents.Counters[counterCommits] < saved.Counters[counterCommits] {
			err = errBehind
		}
	}
	if missing || isDamage(err) {
		l.contents = saved
		if !hasBackup {
			l.contents = contentsOf(recovery.Salvage(!missing))
		} else if missing && !l.anyRunning() {
			// Deleting the database while no command runs is a way to start afresh.
			l.contents = contentsOf(lease.Stored{Counters: saved.Counters})
		}
		err = l.rebuild(ctx, err)
	}
	if err != nil {
		_ = l.Close()
		return nil, err
	}
	l.backup.record(contents{}, l.contents)
	return l, nil
}

func (l *Local) anyRunning() bool {
	for _, record := range l.contents.Leases {
		if l.recovery.Running(*record) {
			return true
		}
	}
	return false
}

func (l *Local) open(ctx context.Context) (err error) {
	if err := checkFiles(l.path); err != nil {
		return err
	}
	l.store, err = OpenSQLite(ctx, l.path)
	l.opened = map[string]fs.FileInfo{}
	for _, suffix := range sqliteSuffixes {
		if info, err := os.Stat(l.path + suffix); err == nil {
			l.opened[l.path+suffix] = info
		}
	}
	return err
}

func (l *Local) closeStore() (err error) {
	if l.store != nil {
		err, l.store = l.store.Close(), nil
	}
	return err
}

// rebuild makes a new database from the contents in memory. If damage is not nil, it keeps the old files for inspection.
func (l *Local) rebuild(ctx context.Context, damage error) error {
	_ = l.closeStore()
	aside := l.path + DamagedInfix + time.Now().Format("20060102-150405.000")
	for _, suffix := range sqliteSuffixes {
		var err error
		if damage == nil {
			err = os.Remove(l.path + suffix)
		} else {
			err = os.Rename(l.path+suffix, aside+suffix)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("cannot replace the database: %w", err)
		}
	}
	if damage != nil {
		said := fmt.Sprintf("the database was damaged (%s), so the broker set it aside and carries on with a new one; "+
			"profiles are not affected; to clear this notice, delete %s", text.Clip(damage.Error(), 300), aside)
		l.notice.Store(&notice{file: aside, text: said})
		l.recovery.Report(said)
	}
	err := l.open(ctx)
	if writes := l.contents.writes(); err == nil && len(writes) > 0 {
		err = l.store.Commit(ctx, writes)
	}
	if err != nil {
		_ = l.closeStore()
	}
	return err
}

// Load returns all that is stored.
func (l *Local) Load(ctx context.Context) (lease.Stored, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.store.Load(ctx)
}

// Commit stores all of the writes, or none.
func (l *Local) Commit(ctx context.Context, writes []lease.Write) (err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	writes = append(slices.Clip(writes), lease.SetCounter{Name: counterCommits, Value: l.contents.Counters[counterCommits] + 1})
	if l.store != nil {
		err = l.store.Commit(ctx, writes)
	}
	if l.store == nil || isDamage(err) {
		if err = l.rebuild(ctx, err); err == nil {
			err = l.store.Commit(ctx, writes)
		}
	}
	if err != nil {
		return err
	}
	changes := changesOf(writes)
	l.contents.apply(changes)
	l.backup.record(changes, l.contents)
	return nil
}

// Restore rewrites the database and the backup if any of their files has been deleted or replaced, and returns
// the paths of those files.
func (l *Local) Restore(ctx context.Context) (restored []string, err error) {
	if runtime.GOOS == "windows" {
		return nil, nil // an open file cannot be deleted there, and os.SameFile cannot examine one
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.backup.isInPlace() {
		if err = l.backup.rewrite(l.contents); err == nil {
			restored = append(restored, l.backup.path)
		}
	}
	var lost []string
	var damage error
	for path, opened := range l.opened {
		now, err := os.Stat(path)
		if err != nil || !os.SameFile(opened, now) {
			lost = append(lost, path)
		}
		if path == l.path && err == nil && !os.SameFile(opened, now) {
			damage = fmt.Errorf("%s was replaced while it was in use", filepath.Base(path))
		}
	}
	if len(lost) > 0 {
		slices.Sort(lost)
		err = errors.Join(err, l.rebuild(ctx, damage))
	}
	return append(restored, lost...), err
}

// Notice describes the latest damaged database that was set aside, for as long as that file exists. Otherwise it returns "".
func (l *Local) Notice() string {
	latest := l.notice.Load()
	if latest == nil {
		return ""
	} else if _, err := os.Lstat(latest.file); err != nil {
		return ""
	}
	return latest.text
}

// Close closes the database.
func (l *Local) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.backup.close()
	return l.closeStore()
}
