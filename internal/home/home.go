// Package home says where a broker's files go.
package home

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
)

// Paths are one broker's places. Brokers on different pipes share only Config and Log.
type Paths struct {
	Pipe    string // the socket or named pipe
	Runtime string // folder for what does not outlast a boot: control sockets, cookies
	State   string // folder for the database, and for leases' folders and logs
	Data    string // folder for profiles
	Config  string // config.toml
	Log     string // the broker's default log

	user folders
}

// folders are the user's, before any is divided among pipes.
type folders struct {
	runtime, state, data, config string
}

// Locate finds the places of the broker on pipe, and creates nothing. An empty
// pipe means $OFFSTAGE_PIPE, then config.toml's, then the user's default one.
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
	if p.Pipe != usual {
		sum := sha256.Sum256([]byte(pipeIdentity(user, p.Pipe)))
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
	dir, err := filepath.Abs(dir)
	return folders{runtime: dir, state: dir, data: dir, config: dir}, err
}

// Resume is the file with a broker's settings. It stays unless that broker is stopped for good.
func (p Paths) Resume() string { return filepath.Join(p.Runtime, "settings.json") }

// Annex is where offstage may keep files of its own about a lease, given the lease's folder. It goes with that.
func Annex(leaseDir string) string { return leaseDir + ".annex" }

// Make creates the folders that a broker needs, for this user alone.
func (p Paths) Make() error {
	for _, dir := range []string{p.Runtime, p.State} {
		if err := makePrivate(p.user, dir); err != nil {
			return fmt.Errorf("%w; set OFFSTAGE_HOME to a folder that you can write", err)
		}
	}
	return secure(p.user)
}
