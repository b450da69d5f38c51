package chromium

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Find lists the browsers that could be started, best first: the one given by browser-path, or else all that are installed.
func Find(given string) ([]string, error) {
	if given != "" {
		path, err := exec.LookPath(given)
		if err != nil {
			return nil, fmt.Errorf("--browser-path cannot be run: %w; correct it, or drop it and %s", err, installAdvice())
		}
		return []string{path}, nil
	}
	var paths, snaps []string
	seen := map[string]bool{} // one browser often has several names
	for _, name := range candidates() {
		path, err := exec.LookPath(name)
		target, _ := filepath.EvalSymlinks(path)
		switch target = cmp.Or(target, path); {
		case err != nil || seen[target]:
		case IsSnap(path):
			snaps = append(snaps, path)
		default:
			paths, seen[target] = append(paths, path), true
		}
	}
	switch {
	case len(paths) > 0:
		return paths, nil
	case len(snaps) > 0:
		return snaps[:1], nil
	}
	return nil, fmt.Errorf("no Chromium, Chrome or Edge was found; name one with --browser-path, or %s", installAdvice())
}

// IsSnap reports whether the browser at path is installed as a snap. A snap cannot access most folders.
func IsSnap(path string) bool {
	if target, _ := filepath.EvalSymlinks(path); strings.Contains(path, "/snap/bin/") || filepath.Base(target) == "snap" {
		return true
	}
	// Ubuntu's chromium-browser is a script that starts a snap.
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	head, _ := io.ReadAll(io.LimitReader(file, 8<<10))
	return bytes.HasPrefix(head, []byte("#!")) && bytes.Contains(head, []byte("/snap/bin/"))
}
