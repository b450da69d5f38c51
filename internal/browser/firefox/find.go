package firefox

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/offstage-dev/offstage/internal/browser/chromium"
	"github.com/offstage-dev/offstage/internal/system/hint"
)

const versionTimeout = 20 * time.Second

// Names returns the names and paths that Find tries.
func Names() []string {
	if runtime.GOOS == "darwin" {
		const program = "/Applications/Firefox.app/Contents/MacOS/firefox"
		return []string{program, filepath.Join(os.Getenv("HOME"), program), "firefox"}
	}
	return []string{"firefox", "firefox-esr"}
}

// Find returns the Firefox that a setting names, or else the one that is installed.
func Find(given string) (path string, err error) {
	if given != "" {
		if path, err = exec.LookPath(given); err != nil {
			return "", fmt.Errorf("the Firefox that was named cannot be run: %w; correct its path, or drop it and %s", err, installAdvice())
		}
		return path, refuseSnap(path)
	}
	err = fmt.Errorf("no Firefox was found; name one with --firefox-path, or %s", installAdvice())
	for _, name := range Names() {
		if path, missing := exec.LookPath(name); missing == nil {
			if err = refuseSnap(path); err == nil {
				return path, nil
			}
		}
	}
	return "", err
}

func refuseSnap(path string) error {
	if chromium.IsSnap(path) {
		return fmt.Errorf("%s is a snap, which cannot reach offstage's folders; install Mozilla's .deb or archive of Firefox, and name it with --firefox-path", path)
	}
	return nil
}

func installAdvice() string {
	if runtime.GOOS == "darwin" {
		return "install one with: brew install --cask firefox"
	}
	return "install one with: " + hint.Install("firefox-esr")
}

// Version returns a program's name and version, or an error if it is not a Firefox. Another browser would ignore
// Firefox's flags, and open the user's own profile.
func Version(ctx context.Context, path string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, versionTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, path, "--version")
	// Even for this, its crash helper would write a log among the user's settings.
	cmd.Env, cmd.WaitDelay = append(os.Environ(), "XDG_CONFIG_HOME="+os.DevNull), time.Second
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s --version failed: %w", path, err)
	} else if !bytes.Contains(output, []byte("Mozilla")) && !bytes.Contains(output, []byte("Firefox")) {
		return "", fmt.Errorf("%s is not a Firefox: its version is %.60q", path, bytes.TrimSpace(output))
	}
	return strings.TrimSpace(string(output)), nil
}
