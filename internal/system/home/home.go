// Package home determines where a broker's files are.
package home

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// AutostartVariable is set to 1 for an offstaged that a command or a client runs, rather than a person.
// It is not a flag, because older brokers and tbbroker refuse flags that they do not know.
const AutostartVariable = "OFFSTAGE_AUTOSTART"

// Paths holds the locations of one broker's files. Brokers on different pipes share only Config and Log.
type Paths struct {
	Pipe    string // the socket or named pipe
	Runtime string // folder for files that do not survive a reboot: control sockets, cookies
	State   string // folder for the database, and for leases' folders and logs
	Data    string // folder for profiles
	Config  string // config.toml
	Log     string // the broker's default log

	user folders
}

// folders holds the user's base folders. A broker on a pipe other than the default uses subfolders of them.
type folders struct {
	runtime, state, data, config string
	// substitute means that the user has no home folder that can be written.
	substitute bool
}

// Locate returns the paths of the broker on pipe. It creates nothing, except for a substitute home if one is
// needed. If pipe is empty, Locate uses $OFFSTAGE_PIPE, then the pipe in config.toml, then the user's default
// pipe.
func Locate(pipe string) (Paths, error) {
	user, err := userFolders()
	if err != nil {
		return Paths{}, err
	}
	p := Paths{
		Runtime: user.runtime,
		State:   user.state,
		Data:    user.data,
		Config:  filepath.Join(user.config, "config.toml"),
		Log:     filepath.Join(user.state, logName),
		user:    user,
	}
	usual := defaultPipe(user)
	if pipe = cmp.Or(pipe, os.Getenv("OFFSTAGE_PIPE")); pipe == "" {
		pipe = cmp.Or(p.configuredPipe(), usual)
	}
	if p.Pipe, err = fullPipe(user, pipe); err != nil {
		return Paths{}, err
	}
	if identity := pipeIdentity(user, p.Pipe); identity != pipeIdentity(user, usual) {
		sum := sha256.Sum256([]byte(identity))
		own := fmt.Sprintf("pipes/%x", sum[:6])
		p.Runtime, p.State, p.Data = filepath.Join(p.Runtime, own), filepath.Join(p.State, own), filepath.Join(p.Data, own)
	}
	return p, nil
}

func userFolders() (folders, error) {
	dir := os.Getenv("OFFSTAGE_HOME")
	if dir == "" {
		return osFolders()
	}
	dir, err := filepath.Abs(Expand(dir))
	return folders{runtime: dir, state: dir, data: dir, config: dir}, err
}

// Resume returns the path of the file in which a broker's settings are saved. The file survives a crash or a
// restart, and is removed when the broker is stopped.
func (p Paths) Resume() string { return filepath.Join(p.Runtime, "settings.json") }

// Substitute reports whether the files are in a temporary folder, because the user has no home that can be written.
func (p Paths) Substitute() bool { return p.user.substitute }

// MetadataDir returns the metadata folder in which offstage keeps its own files about a lease. It is deleted
// together with leaseDir, the lease's folder.
func MetadataDir(leaseDir string) string { return leaseDir + ".annex" }

// Make creates the folders that a broker needs, accessible only to this user.
func (p Paths) Make() (err error) {
	// A broker that is restoring its files may meanwhile remove our runtime folder, and then put a link in its place.
	// Each of those two steps can spoil one attempt.
	for range 3 {
		if err = p.makeOnce(); !errors.Is(err, fs.ErrExist) && !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return err
}

func (p Paths) makeOnce() error {
	if err := checkOwner(p.user); err != nil {
		return err
	}
	for _, dir := range []string{p.Runtime, p.State} {
		if err := makePrivate(p.user, dir); err != nil {
			return fmt.Errorf("%w; set OFFSTAGE_HOME to a folder that you can write", err)
		}
	}
	return secure(p.user)
}
