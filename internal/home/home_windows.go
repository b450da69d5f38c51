package home

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/offstage-dev/offstage/internal/win32"
)

const (
	logName    = "tbbroker.log"
	pipeFolder = `\\.\pipe\`
)

// osFolders are all tbbroker's one folder.
func osFolders() (folders, error) {
	dir := filepath.Join(cmp.Or(os.Getenv("LOCALAPPDATA"), os.TempDir()), "tbbroker")
	return folders{runtime: dir, state: dir, data: dir, config: dir}, nil
}

// makePrivate gives a new home rules of its own. Outside the user's profile, those
// that it would inherit let everybody read its token and its browsers' logins.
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

// secure leaves a folder that was there already with the rules that the user gave it.
func secure(folders) error { return nil }

// TbbrokerPipe is where tbbroker's clients look.
func TbbrokerPipe() string { return pipeFolder + "tbbroker-" + os.Getenv("USERNAME") }

// defaultPipe gives each OFFSTAGE_HOME a broker of its own, as on Unix, though no pipe lives in a folder.
func defaultPipe(user folders) string {
	if os.Getenv("OFFSTAGE_HOME") == "" {
		return TbbrokerPipe()
	}
	return PipeFor(user.runtime)
}

// PipeFor names the pipe that stands in for a socket in a folder.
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
