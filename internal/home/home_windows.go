package home

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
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

// secure has nothing to do: the folders inherit the access rules of the user's profile.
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
