package profile

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/offstage-dev/offstage/internal/browser/spec"
)

// Copy copies a profile into a new folder, with its logins but without its caches. If live is true, meaning that the
// profile's browser is running, Copy skips unreadable files. It then also skips the cookie file, which lags behind the
// browser's memory.
func (s Store) Copy(ctx context.Context, name, to string, live bool) error {
	source, wanted := os.DirFS(s.Dir(name)), filterFor(s.Dir(name))
	if live && EngineOf(s.Dir(name)) == spec.Firefox { // it moves a database's log into the database at any moment
		return snapshot{from: s.Dir(name), to: to, live: true, wanted: wanted, lenient: true}.copyTree(ctx, ".")
	}
	return fs.WalkDir(source, ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case !wanted(path, live) && entry.IsDir():
			return fs.SkipDir
		case !wanted(path, live):
		case entry.IsDir():
			err = os.MkdirAll(filepath.Join(to, path), 0o700)
		case entry.Type().IsRegular():
			var from fs.File
			if from, err = source.Open(path); err == nil {
				return errors.Join(copyFile(from, filepath.Join(to, path)), from.Close(), ctx.Err())
			}
		}
		if live {
			return nil
		}
		return err
	})
}

// filter reports whether a file or folder belongs in a copy of a data folder.
type filter func(path string, live bool) bool

func filterFor(data string) filter {
	if EngineOf(data) == spec.Firefox {
		return wantedOfFirefox
	}
	return wantedOfChromium
}

// wantedOfFirefox leaves out caches, reports, locks, the files that name the folder, and offstage's notes on the profile.
func wantedOfFirefox(path string, live bool) bool {
	parts := strings.Split(path, "/")
	return !strings.Contains(strings.ToLower(parts[0]), "cache") && !strings.HasSuffix(path, "-shm") &&
		(parts[0] != "storage" || len(parts) != 4 || parts[3] != "cache") &&
		!slices.Contains([]string{
			"crashes", "minidumps", "datareporting", "safebrowsing", "security_state", "thumbnails", "serviceworker.txt", "lock", ".parentlock",
			"compatibility.ini", "addonStartup.json.lz4", "pkcs11.txt", nameFile, usedFile,
		}, path) && (!live || !strings.HasPrefix(path, "cookies.sqlite"))
}

func wantedOfChromium(path string, live bool) bool {
	parts := strings.Split(path, "/")
	if len(parts) == 1 { // the rest at this level is downloaded components and caches
		return path == "." || path == "Default" || path == "Local State"
	}
	last := parts[len(parts)-1]
	return !strings.Contains(strings.ToLower(parts[1]), "cache") &&
		!slices.Contains([]string{"CacheStorage", "Service Worker", "Sessions", "Sessions_Encrypted", "blob_storage", "Shared Dictionary", "LOCK"}, last) &&
		(!live || !strings.HasPrefix(last, "Cookies"))
}

func copyFile(from io.Reader, to string) error {
	file, err := os.OpenFile(to, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, from)
	return errors.Join(err, file.Close())
}
