package run

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strconv"

	"github.com/offstage-dev/offstage/internal/home"
	"github.com/offstage-dev/offstage/protocol"
)

// choices are what run was told about a lease's variables, kept in its folder for exec to do the same.
type choices struct {
	PortNames []string `json:"port_names"`
	HostBus   bool     `json:"host_bus"`
}

// variables returns what to set for the command.
func variables(o Options, grant protocol.Grant) (map[string]string, error) {
	c := choices{PortNames: o.PortNames, HostBus: o.HostBus}
	file := filepath.Join(home.Annex(grant.Env["OFFSTAGE_DIR"]), "run.json")
	if o.Lease != 0 {
		text, err := os.ReadFile(file)
		if err == nil {
			err = json.Unmarshal(text, &c)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("cannot read the lease's variables: %w", err)
		}
	} else if len(c.PortNames) > 0 || c.HostBus {
		text, _ := json.Marshal(c)
		if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, text, 0o600)); err != nil {
			return nil, fmt.Errorf("cannot record the lease's variables: %w", err)
		}
	}

	env := maps.Clone(grant.Env)
	for i, name := range c.PortNames[:min(len(c.PortNames), len(grant.Ports))] {
		env[name] = strconv.Itoa(grant.Ports[i])
	}
	if c.HostBus {
		delete(env, "DBUS_SESSION_BUS_ADDRESS")
	}
	if o.Pipe != "" { // so that a nested offstage finds the same broker
		env["OFFSTAGE_PIPE"] = o.Pipe
	}
	return env, nil
}
