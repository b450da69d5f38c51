// Package xvfb is the only package that knows how to run Xvfb. It chooses the arguments and the display number,
// starts and stops the server, and manages its cookie.
//
// There are two uses. A pooled server belongs to one of the broker's desktops, and is reset between leases. A
// dedicated server belongs to one command, which offstage xvfb-run was given arguments for. This file builds on every
// OS, so that the command line can parse those arguments. The rest of the package is only for Linux.
package xvfb

import (
	"cmp"
	"os"
	"strconv"
	"strings"

	"github.com/offstage-dev/offstage/internal/util/text"
)

const (
	// The first display number of each pool. They are above the numbers used by real screens, by xvfb-run (from
	// 99) and by ssh -X (up to 1000).
	firstOfBrowsers = 1100
	firstOfSlots    = 2000
	// LastDisplay is the highest display number that maps to a valid TCP port. Clients try that port.
	LastDisplay = 65535 - 6000
)

// DedicatedOptions describes an X server that is private to one command.
type DedicatedOptions struct {
	Program string // "" for Xvfb on PATH
	Args    []string
	// ListenTCP makes the server accept TCP connections.
	ListenTCP bool
	// Number is the lowest acceptable display number. If Exact is set, it is the only acceptable one.
	Number int
	Exact  bool
	// AuthFile, if set, is the caller's Xauthority file. The cookie is added to it while the command runs.
	AuthFile string
	// LogFile, if set, receives the output of the server and of xauth.
	LogFile string
}

// pooledArg matches one server argument that a pooled server can satisfy: a screen size, a resolution, or an option that
// pooled servers always have.
var pooledArg = text.Pattern(`^(?:-screen 0 ([1-9][0-9]{0,3}x[1-9][0-9]{0,3}(?:x(?:8|15|16|24|30))?)|` +
	`-dpi ([1-9][0-9]{1,2})|-nolisten tcp|-noreset|\+render|\+extension (?:GLX|RANDR|RENDER|XTEST)) `)

// PooledScreen reports whether a slot's pooled server would do in place of the server that o describes. If so, it
// returns the screen size and the resolution that o asks for, or zero values for the defaults.
func (o DedicatedOptions) PooledScreen() (screen string, dpi int, ok bool) {
	if o.ListenTCP || o.Exact || o.Number > firstOfSlots || o.AuthFile != "" {
		return "", 0, false
	}
	for rest := strings.Join(append(o.Args, ""), " "); rest != ""; {
		match := pooledArg().FindStringSubmatch(rest)
		if match == nil {
			return "", 0, false
		}
		if match[2] != "" {
			dpi, _ = strconv.Atoi(match[2])
		}
		screen, rest = cmp.Or(match[1], screen), rest[len(match[0]):]
	}
	return screen, dpi, true
}

// OpenLog opens a file for appending a server's output.
func OpenLog(path string) (*os.File, error) {
	switch path { // these cannot be reopened if they are sockets, as under Node or systemd
	case "/dev/stdout":
		return os.Stdout, nil
	case "/dev/stderr":
		return os.Stderr, nil
	}
	return os.OpenFile(cmp.Or(path, os.DevNull), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o666)
}
