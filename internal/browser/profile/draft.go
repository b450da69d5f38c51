package profile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// draftPrefix begins the name of each draft's folder. No profile's key begins with a dot.
const draftPrefix = ".draft-"

// Draft is a folder in which a profile is built before it takes its name. It is inside the Store, so that a rename
// can move the profile into place.
type Draft string

// NewDraft creates an empty draft. The caller must Discard it, whether or not it has been published.
func (s Store) NewDraft() (Draft, error) {
	if err := os.MkdirAll(string(s), 0o700); err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp(string(s), draftPrefix)
	return Draft(dir), err
}

// Drafts lists the drafts that have not been discarded.
func (s Store) Drafts() (drafts []Draft) {
	entries, _ := os.ReadDir(string(s))
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), draftPrefix) {
			drafts = append(drafts, Draft(filepath.Join(string(s), entry.Name())))
		}
	}
	return drafts
}

// Data returns the path of the data folder that is being built.
func (d Draft) Data() string { return filepath.Join(string(d), "data") }

// replaced returns the folder that holds, under its key, the profile that the draft is replacing.
func (d Draft) replaced() string { return filepath.Join(string(d), "replaced") }

// Publish makes a draft's data the named profile, in place of any that has that name. If it fails or is killed between
// its two renames, Restore puts the old profile back.
func (s Store) Publish(d Draft, name string) error {
	if err := os.WriteFile(filepath.Join(d.Data(), nameFile), []byte(name), 0o600); err != nil {
		return err
	}
	if s.Has(name) {
		// The old profile is about to be erased, so the new one must already be able to survive a power cut.
		if err := errors.Join(unlock(name, s.Dir(name)), syncFiles(d.Data()), os.Mkdir(d.replaced(), 0o700)); err != nil {
			return err
		}
		if err := os.Rename(s.Dir(name), filepath.Join(d.replaced(), Key(name))); err != nil {
			return err
		}
	}
	if err := os.Rename(d.Data(), s.Dir(name)); err != nil {
		return errors.Join(err, d.Restore())
	}
	return nil
}

// Restore puts back a profile that Publish moved aside and did not replace.
func (d Draft) Restore() error {
	if _, err := os.Lstat(d.Data()); errors.Is(err, fs.ErrNotExist) {
		return nil // it was published, so what is aside is out of date and may be partly erased
	}
	entries, err := os.ReadDir(d.replaced())
	if len(entries) == 0 {
		return unlessMissing(err)
	}
	key := entries[0].Name()
	return os.Rename(filepath.Join(d.replaced(), key), filepath.Join(filepath.Dir(string(d)), key))
}

// Discard erases a draft, unless it holds the only copy of a profile that cannot be put back.
func (d Draft) Discard() error {
	if err := d.Restore(); err != nil {
		return err
	}
	return os.RemoveAll(string(d))
}

func syncFiles(dir string) error {
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		file, err := os.OpenFile(path, os.O_WRONLY, 0) // Windows flushes only a file that is open for writing
		if err != nil {
			return err
		}
		return errors.Join(file.Sync(), file.Close())
	})
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
