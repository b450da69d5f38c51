package broker

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/offstage-dev/offstage/internal/home"
	"github.com/offstage-dev/offstage/internal/lease"
)

// keptLogs is how many ended leases' logs are kept.
const keptLogs = 100

var turns = make(chan struct{}, 4)

// inTurn is for quick changes to the folder that holds all the others. The kernel
// makes them one at a time, and each that waited there would take up a thread.
func inTurn(change func() error) error {
	turns <- struct{}{}
	defer func() { <-turns }()
	return change()
}

// folders are leases' places on disk: a folder that goes with each, and a log that stays a while.
type folders struct{ root string }

func (f folders) of(id lease.ID) string { return filepath.Join(f.root, "leases", fmt.Sprint(id)) }

func (f folders) log(id lease.ID) string {
	return filepath.Join(f.root, "logs", fmt.Sprint(id, ".log"))
}

func (f folders) all() []lease.ID { return f.numbered("leases", "") }

func (f folders) numbered(dir, suffix string) (ids []lease.ID) {
	entries, _ := os.ReadDir(filepath.Join(f.root, dir))
	for _, entry := range entries {
		if id, err := strconv.ParseInt(strings.TrimSuffix(entry.Name(), suffix), 10, 64); err == nil {
			ids = append(ids, lease.ID(id))
		}
	}
	slices.Sort(ids)
	return ids
}

func (f folders) make(l lease.Record) error {
	if err := inTurn(func() error { return os.MkdirAll(f.of(l.ID), 0o700) }); err != nil {
		return fmt.Errorf("cannot make the lease's folder: %w", err)
	}
	if !l.Log {
		return nil
	}
	live := f.all()
	ended := slices.DeleteFunc(f.numbered("logs", ".log"), func(id lease.ID) bool { return slices.Contains(live, id) })
	for _, id := range ended[:max(0, len(ended)-keptLogs)] {
		_ = os.Remove(f.log(id))
	}
	return os.MkdirAll(filepath.Dir(f.log(l.ID)), 0o700)
}

func (f folders) remove(id lease.ID) error {
	if err := inTurn(func() error { return os.RemoveAll(home.Annex(f.of(id))) }); err != nil {
		return err
	}
	if inTurn(func() error { return syscall.Rmdir(f.of(id)) }) == nil || os.RemoveAll(f.of(id)) == nil { // most are empty
		return nil
	}
	// Some tools make their folders read-only, as Go does its module cache.
	_ = filepath.WalkDir(f.of(id), func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(f.of(id))
}
