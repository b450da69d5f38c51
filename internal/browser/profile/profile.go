// Package profile keeps browser profiles as folders on this machine.
package profile

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/offstage-dev/offstage/protocol"
)

// nameFile holds a profile's name, inside its folder.
const nameFile = "offstage-name.txt"

var unsafeRun = regexp.MustCompile(`[^a-z0-9]+`)

// Key spells any name in at most 41 of a-z, 0-9 and inner hyphens, fit for a
// folder, a volume or a label. No two names share one. Stored profiles are found by it.
func Key(name string) string {
	hint := unsafeRun.ReplaceAllString(strings.ToLower(name), "-")
	sum := sha256.Sum256([]byte(name))
	return strings.TrimLeft(fmt.Sprintf("%s-%x", strings.Trim(hint[:min(len(hint), 16)], "-"), sum[:12]), "-")
}

// Shelf is the folder that holds a broker's profiles.
type Shelf string

// Dir returns a profile's folder, whether or not there is one.
func (s Shelf) Dir(name string) string { return filepath.Join(string(s), Key(name)) }

// Has says whether a profile exists.
func (s Shelf) Has(name string) bool {
	_, err := os.Lstat(s.Dir(name))
	return !errors.Is(err, fs.ErrNotExist)
}

// Open makes a profile ready for a browser to start on, making it if need be.
func (s Shelf) Open(name string) (dir string, err error) {
	dir = s.Dir(name)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", fmt.Errorf("cannot make the profile's folder: %w", err)
	}
	if err := unlock(name, dir); err != nil {
		return "", err
	}
	if known, _ := os.ReadFile(filepath.Join(dir, nameFile)); string(known) == name {
		return dir, nil
	}
	return dir, os.WriteFile(filepath.Join(dir, nameFile), []byte(name), 0o600)
}

// List returns the profiles, by name.
func (s Shelf) List() ([]protocol.Profile, error) {
	entries, err := os.ReadDir(string(s))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var all []protocol.Profile
	for _, entry := range entries {
		dir := filepath.Join(string(s), entry.Name())
		name, _ := os.ReadFile(filepath.Join(dir, nameFile))
		if info, err := os.Stat(dir); err == nil && s.Dir(string(name)) == dir {
			all = append(all, protocol.Profile{Name: string(name), Path: dir, LastUsed: info.ModTime().Format(protocol.TimeLayout)})
		}
	}
	slices.SortFunc(all, func(a, b protocol.Profile) int { return strings.Compare(a.Name, b.Name) })
	return all, nil
}

// Rename gives a profile another name, if it exists and no other has that one.
func (s Shelf) Rename(from, to string) error {
	if !s.Has(from) || s.Has(to) {
		return nil
	}
	if err := unlock(from, s.Dir(from)); err != nil {
		return err
	}
	if err := os.Rename(s.Dir(from), s.Dir(to)); err != nil {
		return err
	}
	_, err := s.Open(to) // which labels it
	return err
}

// Remove erases a profile, and says whether there was one.
func (s Shelf) Remove(name string) (bool, error) {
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
