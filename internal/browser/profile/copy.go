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
)

// Copy fills a new folder with a profile's logins and none of its caches. If
// the profile is live, what cannot be read is left out, and so are its cookies,
// whose file lags behind the browser.
func (s Shelf) Copy(ctx context.Context, name, to string, live bool) error {
	source := os.DirFS(s.Dir(name))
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

func wanted(path string, live bool) bool {
	parts := strings.Split(path, "/")
	if len(parts) == 1 { // the rest at this level is downloaded components and caches
		return path == "." || path == "Default" || path == "Local State"
	}
	last := parts[len(parts)-1]
	return !strings.Contains(strings.ToLower(parts[1]), "cache") &&
		!slices.Contains([]string{"CacheStorage", "Service Worker", "Sessions", "blob_storage", "Shared Dictionary", "LOCK"}, last) &&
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
