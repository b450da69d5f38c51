//go:build linux

package main

import (
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"time"
)

func init() { register("wayland", wayland) }

// ownSway is what a project would write to run a command under a headless sway. Sway starts the command itself, so
// the script never polls.
const ownSway = `export XDG_RUNTIME_DIR=$(mktemp -d) WLR_BACKENDS=headless WLR_RENDERER=pixman WLR_LIBINPUT_NO_DEVICES=1
trap 'rm -rf "$XDG_RUNTIME_DIR"' EXIT
printf 'swaybg_command -\nexec "%s; swaymsg exit"\n' "$1" > "$XDG_RUNTIME_DIR/config"
sway --config "$XDG_RUNTIME_DIR/config"`

// wayland times how soon a command starts under offstage run --wayland, and under a script with a sway of its own.
func wayland(l *lab) []figure {
	dir, err := os.MkdirTemp("", "bench-wayland")
	check(err)
	l.cleanup(func() { _ = os.RemoveAll(dir) })
	check(os.Chmod(dir, 0o777)) //nolint:gosec // the script's user writes here too
	stamp := filepath.Join(dir, "started")
	command := "date +%s%N >" + stamp
	untilStart := func(program string, args ...string) time.Duration {
		_ = os.Remove(stamp)
		began := time.Now()
		l.run(program, args...)
		text, err := os.ReadFile(stamp)
		check(err)
		nanoseconds, err := strconv.ParseInt(string(text[:len(text)-1]), 10, 64)
		check(err)
		l.sleep(2 * quiet) // for the next sway to be ready
		return time.Unix(0, nanoseconds).Sub(began)
	}
	script := []string{"sh", "-c", ownSway, "sh", command}
	if syscall.Geteuid() == 0 { // sway refuses to run as root
		script = append([]string{"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "env", "HOME=" + dir}, script...)
	}
	l.run("offstage", "run", "--wayland", "--", "true")
	l.sleep(time.Second)
	var ours, peer []time.Duration
	for range 21 {
		ours = append(ours, untilStart("offstage", "run", "--wayland", "--", "sh", "-c", command))
		peer = append(peer, untilStart(script[0], script[1:]...))
	}
	return []figure{faster("until a command starts, a spare being ready (median)", median(ours), "a script's own sway", median(peer), 5)}
}
