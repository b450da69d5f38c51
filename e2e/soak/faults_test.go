//go:build linux

package soak

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"time"

	"github.com/offstage-dev/offstage/internal/system/proc"
)

// fault is something that can go wrong. Its cause function injects the fault, and reports whether it found a target.
type fault struct {
	name  string
	cause func(*soak) bool
}

// faultsOfParts leave the broker's process running, so that its resource growth can be measured while they happen.
var faultsOfParts = []fault{
	kill("X server"), kill("desktop's shim"), kill("browser"), kill("browser's shim"),
	kill("X server", "desktop's shim"), kill("browser", "browser's shim"),
	freeze("X server"), freeze("desktop's shim"), freeze("browser"), freeze("browser's shim"),
	kill("compositor"), kill("compositor's shim"), kill("compositor", "compositor's shim"), freeze("compositor"),
	// These are what a runtime folder holds, which logind deletes at logout.
	remove("the runtime files", "offstage.sock", "offstage.sock.lock", "settings.json", "desktops", "desktops-wayland", "browser-shims", "browser-desktops"),
	remove("the socket", "offstage.sock"),
	remove("the database", "state.db", "state.db-wal", "state.db-shm"),
}

var faultsOfBroker = []fault{
	kill("broker"), kill("broker"), kill("broker", "desktop's shim"), kill("broker", "browser's shim"), kill("broker", "command's shim"), freeze("broker"),
}

var commandLines = map[string]*regexp.Regexp{
	"broker":         regexp.MustCompile(`offstaged --serve`),
	"X server":       regexp.MustCompile(`^\S*Xvfb `),
	"desktop's shim": regexp.MustCompile(` __shim desktop `),
	"browser":        regexp.MustCompile(`^\S*chrom\S* .*--remote-debugging-pipe|^\S*firefox\S* .*--start-debugger-server`),
	"browser's shim": regexp.MustCompile(` __shim browser `),
	"command's shim": regexp.MustCompile(` __shim run `),

	"compositor":        regexp.MustCompile(`^\S*sway `),
	"compositor's shim": regexp.MustCompile(` __shim wayland `),
}

// find returns one of this rig's processes of a kind, or 0 if it has none.
func (s *soak) find(kind string) int {
	var pids []int
	for pid, line := range s.Processes() {
		if commandLines[kind].MatchString(line) && !strings.Contains(line, "--type=") {
			pids = append(pids, pid)
		}
	}
	if len(pids) == 0 {
		return 0
	}
	return pick(pids)
}

// kill kills one process of each kind at the same moment.
func kill(kinds ...string) fault {
	return fault{"kills: " + strings.Join(kinds, " and "), func(s *soak) bool {
		var pids []int
		for _, kind := range kinds {
			pids = append(pids, s.find(kind))
		}
		return killTogether(pids) == len(kinds)
	}}
}

// killTogether stops the processes before it kills any, so that none can react to another's death. It returns how many there were.
func killTogether(pids []int) int {
	var victims []*proc.Process
	for _, pid := range pids {
		if p, err := proc.Open(pid); err == nil {
			victims = append(victims, p)
			_ = p.Signal(syscall.SIGSTOP)
		}
	}
	for _, p := range victims {
		_ = p.Signal(syscall.SIGKILL)
		_ = p.Close()
	}
	return len(victims)
}

// freeze stops a process for up to twelve seconds, which is longer than offstage waits for most answers.
func freeze(kind string) fault {
	return fault{"freezes: " + kind, func(s *soak) bool {
		p, err := proc.Open(s.find(kind))
		if err != nil {
			return false
		}
		defer p.Close()
		_ = p.Signal(syscall.SIGSTOP)
		time.Sleep(rand.N(min(12*time.Second, *duration/4)))
		_ = p.Signal(syscall.SIGCONT)
		return true
	}}
}

func remove(what string, paths ...string) fault {
	return fault{"deletions: " + what, func(s *soak) bool {
		for _, path := range paths {
			_ = os.RemoveAll(filepath.Join(s.Home, path)) // this fails if its owner is already putting something back
		}
		return true
	}}
}
