package daemon

import (
	"path/filepath"

	"golang.org/x/sys/windows"

	"github.com/offstage-dev/offstage/internal/config"
	"github.com/offstage-dev/offstage/internal/system/home"
	"github.com/offstage-dev/offstage/internal/system/proc"
)

// defaultEnvironment returns the variables that a new logon of this user has, plus the caller's variables
// that locate offstage's files.
func defaultEnvironment(_ config.Settings, caller []string) []string {
	var token windows.Token
	if windows.OpenProcessToken(windows.CurrentProcess(), windows.TOKEN_QUERY|windows.TOKEN_DUPLICATE, &token) != nil {
		return caller
	}
	defer token.Close()
	logon, err := token.Environ(false)
	if err != nil { // Windows programs cannot run without the system's variables
		return caller
	}
	// Take settings only from the caller, who may have unset one that the logon has.
	logon = proc.Filter(logon, func(name string) bool { return !home.Locates(name) && !proc.Matches(name, "OFFSTAGE_*") })
	system := proc.Filter(caller, func(name string) bool { return proc.Matches(name, "SYSTEM*", "WINDIR", "PROGRAMFILES*", "WINE*") })
	// A later caller's PATH cannot be read here, so the first caller's is searched after the user's own.
	path := searchPath("PATH", append(filepath.SplitList(proc.Lookup(logon, "PATH")), filepath.SplitList(proc.Lookup(caller, "PATH"))...))
	return proc.Overlay(system, logon, []string{path}, proc.Filter(caller, home.Locates))
}
