// Package profile keeps browser profiles as folders on this machine.
package profile

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/offstage-dev/offstage/internal/util/text"
	"github.com/offstage-dev/offstage/protocol"
)

// nameFile is the file in a profile's folder that holds the profile's name.
const nameFile = "offstage-name.txt"

// usedFile is an empty file in a profile's folder, whose modification time is when a lease last had the profile. The
// folder's own time does not tell that, because a browser changes the folder as it stops.
const usedFile = "offstage-used"

var unsafeRun = text.Pattern(`[^a-z0-9]+`)

// Key encodes any profile name as at most 41 characters from a-z, 0-9 and inner hyphens, so that it can name a folder,
// a volume or a label. Different names get different keys. Stored profiles are looked up by key, so the encoding must
// not change.
func Key(name string) string {
	hint := unsafeRun().ReplaceAllString(strings.ToLower(name), "-")
	sum := sha256.Sum256([]byte(name))
	return strings.TrimLeft(fmt.Sprintf("%s-%x", strings.Trim(hint[:min(len(hint), 16)], "-"), sum[:12]), "-")
}

// Store is the folder that holds a broker's profiles.
type Store string

// Dir returns the path of a profile's folder, whether or not it exists.
func (s Store) Dir(name string) string { return filepath.Join(string(s), Key(name)) }

// Has reports whether a profile exists.
func (s Store) Has(name string) bool {
	_, err := os.Lstat(s.Dir(name))
	return !errors.Is(err, fs.ErrNotExist)
}

// Open prepares a profile for a browser to start on, and returns its folder. It creates the profile if it does not
// exist.
func (s Store) Open(name string) (dir string, err error) {
	dir = s.Dir(name)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", fmt.Errorf("cannot make the profile's folder: %w", err)
	}
	if err := unlock(name, dir); err != nil {
		return "", err
	}
	_ = os.WriteFile(filepath.Join(dir, usedFile), nil, 0o600) // List can do without it
	if known, _ := os.ReadFile(filepath.Join(dir, nameFile)); string(known) == name {
		return dir, nil
	}
	return dir, os.WriteFile(filepath.Join(dir, nameFile), []byte(name), 0o600)
}

// MarkUsed records that a lease has the profile at the given time. It creates nothing, so it cannot disturb a Remove.
func (s Store) MarkUsed(name string, at time.Time) {
	_ = os.Chtimes(filepath.Join(s.Dir(name), usedFile), at, at)
}

// List returns the profiles, sorted by name.
func (s Store) List() ([]protocol.Profile, error) {
	entries, err := os.ReadDir(string(s))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var all []protocol.Profile
	for _, entry := range entries {
		dir := filepath.Join(string(s), entry.Name())
		name, _ := os.ReadFile(filepath.Join(dir, nameFile))
		info, err := os.Stat(filepath.Join(dir, usedFile))
		if err != nil {
			info, err = os.Stat(dir)
		}
		if err == nil && s.Dir(string(name)) == dir {
			used := info.ModTime()
			all = append(all, protocol.Profile{
				Name: string(name), Engine: string(EngineOf(dir)), Path: dir, LastUsed: used.Format(protocol.TimeLayout), LastUsedAt: used,
			})
		}
	}
	slices.SortFunc(all, func(a, b protocol.Profile) int { return strings.Compare(a.Name, b.Name) })
	return all, nil
}

// Rename renames a profile. It does nothing unless from exists and to does not.
func (s Store) Rename(from, to string) error {
	if !s.Has(from) || s.Has(to) {
		return nil
	}
	if err := unlock(from, s.Dir(from)); err != nil {
		return err
	}
	if err := os.Rename(s.Dir(from), s.Dir(to)); err != nil {
		return err
	}
	_, err := s.Open(to) // Open writes the new name to nameFile
	return err
}

// Remove erases a profile, and reports whether it existed.
func (s Store) Remove(name string) (bool, error) {
	if !s.Has(name) {
		return false, nil
	}
	if err := unlock(name, s.Dir(name)); err != nil {
		return true, err
	}
	return true, os.RemoveAll(s.Dir(name))
}

// ErrInUse means that a browser which offstage did not start is using a profile.
var ErrInUse = errors.New("is in use by a browser that offstage did not start")
