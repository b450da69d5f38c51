package chromium

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Find returns the browser to start: the one given by --browser-path, or else the first that is installed.
func Find(given string) (string, error) {
	if given != "" {
		path, err := exec.LookPath(given)
		if err != nil {
			return "", fmt.Errorf("--browser-path cannot be run: %w; correct it, or drop it and %s", err, installAdvice())
		}
		return path, nil
	}
	var snap string
	for _, name := range candidates() {
		if path, err := exec.LookPath(name); err == nil && !IsSnap(path) {
			return path, nil
		} else if err == nil && snap == "" {
			snap = path
		}
	}
	if snap != "" {
		return snap, nil
	}
	return "", fmt.Errorf("no Chromium, Chrome or Edge was found; name one with --browser-path, or %s", installAdvice())
}

// IsSnap says whether a browser is a snap, which is kept from most folders.
func IsSnap(path string) bool {
	if target, _ := filepath.EvalSymlinks(path); strings.Contains(path, "/snap/bin/") || filepath.Base(target) == "snap" {
		return true
	}
	// Ubuntu's chromium-browser is a script that starts one.
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	head, _ := io.ReadAll(io.LimitReader(file, 8<<10))
	return bytes.HasPrefix(head, []byte("#!")) && bytes.Contains(head, []byte("/snap/bin/"))
}

// SnapAdvice is the remedy when a snap does not start.
const SnapAdvice = "it is a snap, which cannot reach offstage's folders; install a browser that is not " +
	"(Google Chrome's .deb, or npx playwright install chromium) and name it with --browser-path"

// SandboxAdvice is the remedy when a browser cannot make its sandbox.
const SandboxAdvice = "it has no usable sandbox; install its helper (Debian's chromium-sandbox), or allow unprivileged user namespaces; " +
	"or, if you trust every page that it will load, start the broker with --browser-arg --no-sandbox"
