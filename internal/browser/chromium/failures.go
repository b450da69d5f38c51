package chromium

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"time"
)

// SnapAdvice tells the user what to do when a browser that is installed as a snap does not start.
const SnapAdvice = "it is a snap, which cannot reach offstage's folders; install a browser that is not a snap, such as Google Chrome's .deb, or name one with --browser-path"

var (
	// ErrNoSandbox means that a browser could not make its sandbox.
	ErrNoSandbox = errors.New("it has no usable sandbox; install its helper (Debian's chromium-sandbox), or on Ubuntu install " +
		"Google Chrome's .deb, which AppArmor allows a sandbox, or allow unprivileged user namespaces; " +
		"or, if you trust every page that it will load, start the broker with --browser-arg --no-sandbox")
	// ErrPolicy means that an administrator has forbidden remote debugging.
	ErrPolicy = errors.New("a policy (RemoteDebuggingAllowed) forbids remote debugging in this browser; " +
		"ask your administrator to allow it, or name another browser with --browser-path")
)

// LacksSandbox reports whether a browser's output shows that it could not make its sandbox.
func LacksSandbox(output string) bool {
	return strings.Contains(output, "No usable sandbox") || strings.Contains(output, "SUID sandbox helper") ||
		strings.Contains(output, "Failed to move to new namespace")
}

// ForbidsDebugging reports whether a browser's output shows that a policy has turned off its debugging pipe and port.
func ForbidsDebugging(output string) bool {
	return strings.Contains(output, "remote debugging is disallowed by the system admin")
}

const probeTimeout = 20 * time.Second

// FirstWithSandbox returns the first of paths whose browser can create its sandbox, which it tests by running each one
// briefly. It skips the test on systems other than Linux, where the sandbox cannot fail, and for root, which runs
// without a sandbox.
func FirstWithSandbox(ctx context.Context, paths []string) (string, error) {
	if runtime.GOOS != "linux" || os.Geteuid() == 0 {
		return paths[0], nil
	}
	dir, err := os.MkdirTemp("", "offstage-probe")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	for _, path := range paths {
		cmd := exec.CommandContext(ctx, path, append(common(), "--headless", "--user-data-dir="+dir, "--dump-dom", "about:blank")...)
		cmd.Env, cmd.WaitDelay = append(os.Environ(), "DBUS_SESSION_BUS_ADDRESS=disabled:"), time.Second
		if output, _ := cmd.CombinedOutput(); !LacksSandbox(string(output)) {
			return path, nil
		}
	}
	return "", ErrNoSandbox
}
