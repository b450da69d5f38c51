package profile

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// A database that keeps changing is copied up to snapshotAttempts times, with snapshotPause between the attempts.
const (
	snapshotAttempts = 100
	snapshotPause    = 20 * time.Millisecond
)

// siteStorage lists the folders, under Default, in which sites keep their data.
var siteStorage = []string{"Local Storage", "IndexedDB", "WebStorage", "File System"}

// firefoxStorage begins the path of each folder in which a site keeps its data in Firefox.
const firefoxStorage = "storage/default/"

// Snapshot copies the same files as [Store.Copy], from any data folder. Its result may replace a profile, so it fails
// rather than lose or damage a site's data. It follows the links that a throwaway has in place of some folders.
func Snapshot(ctx context.Context, from, to string, live bool) error {
	return snapshot{from: from, to: to, live: live, wanted: filterFor(from)}.copyTree(ctx, ".")
}

type snapshot struct {
	from, to string
	live     bool
	wanted   filter
	lenient  bool // it takes a site's data as it is if that never comes to rest
}

// version tells whether a file has been written to.
type version struct{ size, modified int64 }

// copyTree copies a folder and those under it. The files of a database are all in one folder and must match each other,
// so it copies a folder's files again until none has changed meanwhile.
func (s snapshot) copyTree(ctx context.Context, dir string) error {
	var copied map[string]version
	for attempt := 0; ; attempt++ {
		files, folders, err := s.list(dir)
		switch {
		case err != nil:
			return err
		case attempt > 0 && maps.Equal(files, copied), attempt == snapshotAttempts && (s.lenient || !holdsSiteData(dir)):
			for _, folder := range folders {
				if err := unlessMissing(s.copyTree(ctx, folder)); err != nil {
					return err
				}
			}
			return ctx.Err()
		case attempt == snapshotAttempts:
			return fmt.Errorf("a page keeps writing to %s; try again when it is at rest", dir)
		case attempt > 1:
			time.Sleep(snapshotPause)
			if files, _, err = s.list(dir); err != nil {
				return err
			}
		}
		if err := errors.Join(ctx.Err(), s.copyChanged(dir, files, copied)); err != nil {
			return err
		}
		copied = files
	}
}

func (s snapshot) list(dir string) (files map[string]version, folders []string, err error) {
	entries, err := os.ReadDir(filepath.Join(s.from, dir))
	files = map[string]version{}
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		if !s.wanted(name, s.live) || entry.Type() == fs.ModeSymlink && dir != "Default" {
			continue
		}
		switch info, err := os.Stat(filepath.Join(s.from, name)); {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return nil, nil, err
		case info.IsDir():
			folders = append(folders, name)
		case info.Mode().IsRegular():
			files[name] = version{info.Size(), info.ModTime().UnixNano()}
		}
	}
	return files, folders, err
}

// copyChanged updates the copy of a folder's files, which had the versions in copied, to the versions in files.
func (s snapshot) copyChanged(dir string, files, copied map[string]version) error {
	if err := os.MkdirAll(filepath.Join(s.to, dir), 0o700); err != nil {
		return err
	}
	for name, old := range copied {
		if files[name] != old {
			if err := unlessMissing(os.Remove(filepath.Join(s.to, name))); err != nil {
				return err
			}
		}
	}
	for name, now := range files {
		if copied[name] == now {
			continue
		}
		file, err := os.Open(filepath.Join(s.from, name))
		if err == nil {
			err = errors.Join(copyFile(file, filepath.Join(s.to, name)), file.Close())
		}
		if s.live && IsLocked(err) && !holdsSiteData(dir) { // such as the history, on Windows
			err = os.Remove(filepath.Join(s.to, name))
		}
		if err := unlessMissing(err); err != nil {
			return err
		}
	}
	return nil
}

func holdsSiteData(dir string) bool {
	parts := strings.Split(dir, "/")
	return len(parts) > 1 && slices.Contains(siteStorage, parts[1]) || strings.HasPrefix(dir, firefoxStorage)
}
