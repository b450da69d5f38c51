package local

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"strings"
)

// A new Chromium creates dozens of small databases, and flushes each one to disk. A throwaway has nothing to keep, so
// its data folder is a link to a folder in memory, if there is plenty of room there.

// memoryPrefix begins the name of each folder in memory.
const memoryPrefix = "offstage-data-"

// bulkFolders are the parts of a profile that a page can fill with any amount of data. They stay on disk, so that a
// browser takes little memory, and its pages can still store data if another program fills the memory file system.
var bulkFolders = []string{"Cache", "Code Cache", "IndexedDB", "File System", "Service Worker", "WebStorage", "blob_storage"}

// createData creates the data folder of a throwaway that starts empty. It returns the folder in memory that it used, if any.
func (s scratch) createData() (memory string, err error) {
	if root := memoryRoot(); root != "" {
		memory = filepath.Join(root, memoryPrefix+strings.ToLower(rand.Text()[:16]))
		if s.linkData(memory) == nil {
			return memory, nil
		}
		if err := errors.Join(s.removeMemory(), os.RemoveAll(s.data())); err != nil {
			return "", err
		}
	}
	return "", os.MkdirAll(s.data(), 0o700)
}

func (s scratch) linkData(memory string) error {
	// The link comes first, so that the folder is found again even if this process is killed.
	if err := os.Symlink(memory, s.data()); err != nil {
		return err
	}
	profile := filepath.Join(memory, "Default")
	err := errors.Join(os.Mkdir(memory, 0o700), os.Mkdir(profile, 0o700))
	for _, name := range bulkFolders {
		if onDisk := filepath.Join(string(s), name); err == nil {
			err = errors.Join(os.Mkdir(onDisk, 0o700), os.Symlink(onDisk, filepath.Join(profile, name)))
		}
	}
	return err
}

// removeMemory removes the folder in memory that the data folder links to, if there is one.
func (s scratch) removeMemory() error {
	memory, err := filepath.EvalSymlinks(s.data())
	if err != nil || !strings.HasPrefix(filepath.Base(memory), memoryPrefix) {
		return nil //nolint:nilerr // there is no such folder
	}
	return os.RemoveAll(memory)
}
