package home

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/offstage-dev/offstage/internal/system/win32"
)

const (
	logName    = "tbbroker.log"
	pipeFolder = `\\.\pipe\`
)

// Locates reports whether a variable, named in upper case, helps to decide where a broker's files and pipe are.
func Locates(name string) bool {
	inTemp := os.Getenv("LOCALAPPDATA") == "" && (name == "TMP" || name == "TEMP")
	return name == "OFFSTAGE_HOME" || name == "LOCALAPPDATA" || name == "USERNAME" || inTemp
}

// osFolders uses tbbroker's single folder for everything.
func osFolders() (folders, error) {
	dir := filepath.Join(cmp.Or(Getenv("LOCALAPPDATA"), os.TempDir()), "tbbroker")
	return folders{runtime: dir, state: dir, data: dir, config: dir}, nil
}

// makePrivate creates dir, and gives a newly created home its own ACL. Outside the user's profile, the
// inherited ACL would let everybody read the token and the browsers' logins.
func makePrivate(user folders, dir string) error {
	if err := os.MkdirAll(filepath.Dir(user.state), 0o700); err != nil {
		return err
	}
	if err := win32.MakePrivateFolder(user.state); err != nil {
		if _, absent := os.Stat(user.state); absent != nil {
			return err
		}
	}
	return os.MkdirAll(dir, 0o700)
}

// secure does nothing on Windows, so an existing folder keeps the ACL that the user gave it.
func secure(folders) error { return nil }

func checkOwner(folders) error { return nil }

// Remake is like Make, for a broker that is already running. It returns p, because these folders never move.
func (p Paths) Remake() (Paths, error) { return p, p.Make() }

// Fallback returns p, because no logoff removes its runtime folder.
func (p Paths) Fallback() Paths { return p }

// CurrentPipe returns p.Pipe, because a pipe's name does not depend on the logon.
func (p Paths) CurrentPipe() string { return p.Pipe }

// TbbrokerPipe returns the pipe to which tbbroker's clients connect.
func TbbrokerPipe() string { return pipeFolder + "tbbroker-" + os.Getenv("USERNAME") }

// defaultPipe returns the user's default pipe. Each OFFSTAGE_HOME gets its own pipe, and so its own broker as
// on Unix, even though a named pipe is not inside a folder.
func defaultPipe(user folders) string {
	if os.Getenv("OFFSTAGE_HOME") == "" {
		return TbbrokerPipe()
	}
	return PipeFor(user.runtime)
}

// PipeFor returns the named pipe that is used in place of a socket in dir.
func PipeFor(dir string) string {
	sum := sha256.Sum256([]byte(strings.ToLower(dir)))
	return fmt.Sprintf("%soffstage-%x", pipeFolder, sum[:8])
}

func fullPipe(user folders, pipe string) (string, error) {
	if !strings.HasPrefix(strings.ToLower(pipe), pipeFolder) {
		pipe = pipeFolder + pipe
	}
	if usual := defaultPipe(user); strings.EqualFold(pipe, usual) {
		return usual, nil
	}
	return pipe, nil
}

// pipeIdentity ignores case, as Windows does.
func pipeIdentity(_ folders, pipe string) string { return strings.ToLower(pipe) }
