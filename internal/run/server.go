package run

import (
	"cmp"
	"os"
)

// Server is an X server for one command alone. The command's shim starts it and
// ends it, and the broker hears nothing of it.
type Server struct {
	Program string // "" for Xvfb on PATH
	Args    []string
	// Number is the lowest display number that will do, or with Exact, the only one.
	Number int
	Exact  bool
	// AuthFile, if given, is the caller's file that has the cookie while the command runs.
	AuthFile string
	// LogFile, if given, gets what the server and xauth print.
	LogFile string
}

// OpenLog opens a file to add a server's output to.
func OpenLog(path string) (*os.File, error) {
	switch path { // these cannot be opened again if they are sockets, as under Node or systemd
	case "/dev/stdout":
		return os.Stdout, nil
	case "/dev/stderr":
		return os.Stderr, nil
	}
	return os.OpenFile(cmp.Or(path, os.DevNull), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o666)
}
