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

	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/internal/system/home"
)

// keptLogs is how many ended leases' logs are kept.
const keptLogs = 100

var folderSemaphore = make(chan struct{}, 4)

// throttled runs a quick change to the folder that holds all the leases' folders, allowing only a few at a time.
// The kernel serializes such changes, and each call that waited in the kernel would occupy a thread.
func throttled(change func() error) error {
	folderSemaphore <- struct{}{}
	defer func() { <-folderSemaphore }()
	return change()
}

// folders manages leases' files. Each lease has a folder, which is removed when the lease ends, and may have a
// log, which is kept for a while longer.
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
	if err := throttled(func() error { return os.MkdirAll(f.of(l.ID), 0o700) }); err != nil {
		return fmt.Errorf("cannot make the lease's folder: %w", err)
	}
	if !l.Log {
		return nil
	}
	return f.prepareLog(l.ID)
}

// prepareLog makes the folder for a lease's log, and removes the oldest logs of leases that have ended.
func (f folders) prepareLog(of lease.ID) error {
	live := f.all()
	ended := slices.DeleteFunc(f.numbered("logs", ".log"), func(id lease.ID) bool { return slices.Contains(live, id) })
	for _, id := range ended[:max(0, len(ended)-keptLogs)] {
		_ = os.Remove(f.log(id))
		_ = os.Remove(f.log(id) + ".old")
	}
	return os.MkdirAll(filepath.Dir(f.log(of)), 0o700)
}

func (f folders) remove(id lease.ID) error {
	if err := throttled(func() error { return os.RemoveAll(home.MetadataDir(f.of(id))) }); err != nil {
		return err
	}
	if throttled(func() error { return syscall.Rmdir(f.of(id)) }) == nil || os.RemoveAll(f.of(id)) == nil { // most are empty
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
