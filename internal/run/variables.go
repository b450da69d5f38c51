package run

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"github.com/offstage-dev/offstage/internal/run/environ"
	"github.com/offstage-dev/offstage/internal/system/home"
	"github.com/offstage-dev/offstage/protocol"
)

// choices holds run's options that affect a lease's variables. They are saved with the lease's folder, so that
// offstage exec can set the same variables.
type choices struct {
	PortNames   []string `json:"port_names"`
	HostBus     bool     `json:"host_bus"`
	PrivateHome bool     `json:"private_home"`
}

// loadChoices returns the choices of the run that took the lease. If that is this run, it records them.
func loadChoices(o Options, grant protocol.Grant) (choices, error) {
	c := choices{PortNames: o.PortNames, HostBus: o.HostBus, PrivateHome: o.PrivateHome}
	file := filepath.Join(home.MetadataDir(grant.Env["OFFSTAGE_DIR"]), "run.json")
	switch {
	case o.Lease != "":
		text, err := os.ReadFile(file)
		if err == nil {
			err = json.Unmarshal(text, &c)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return c, fmt.Errorf("cannot read the lease's variables: %w", err)
		}
	case o.Request.Open:
		return c, agreeOnChoices(file, c)
	case len(c.PortNames) > 0 || c.HostBus || c.PrivateHome:
		text, _ := json.Marshal(c)
		if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, text, 0o600)); err != nil {
			return c, fmt.Errorf("cannot record the lease's variables: %w", err)
		}
	}
	return c, nil
}

// agreeOnChoices records the choices of the first command that opens a name, and refuses other choices from a later one.
func agreeOnChoices(file string, c choices) error {
	text, _ := json.Marshal(c)
	draft := fmt.Sprint(file, ".", os.Getpid())
	defer os.Remove(draft)
	err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(draft, text, 0o600))
	if err == nil {
		err = os.Link(draft, file)
	}
	if first, unread := os.ReadFile(file); unread != nil {
		return fmt.Errorf("cannot record the lease's variables: %w", cmp.Or(err, unread))
	} else if !bytes.Equal(first, text) {
		return errors.New("it is already open with other options; give the same ones, or end it first with offstage end")
	}
	return nil
}

// prepareEnvironment returns the changes to make to the command's environment, and prepares the folders and bus that they name.
func prepareEnvironment(ctx context.Context, o Options, grant protocol.Grant) (environ.Changes, error) {
	c, err := loadChoices(o, grant)
	if err != nil {
		return environ.Changes{}, err
	}
	env := environ.New(grant.Env, c.HostBus)
	if c.PrivateHome {
		if err := env.UsePrivateHome(); err != nil {
			return env, err
		}
	}
	for i, name := range c.PortNames[:min(len(c.PortNames), len(grant.Ports))] {
		env.Set[name] = strconv.Itoa(grant.Ports[i])
	}
	if o.Pipe != "" { // so that a nested offstage finds the same broker
		env.Set["OFFSTAGE_PIPE"] = o.Pipe
	}
	if o.KeepDaemons { // so that a nested offstage does the same
		env.Set[KeepDaemonsVariable] = "1"
	} else {
		env.Unset = append(env.Unset, KeepDaemonsVariable)
	}
	if cookie := grant.Env["XAUTHORITY"]; cookie != "" {
		if _, err := os.Stat(cookie); err != nil {
			return env, fmt.Errorf("cannot find the desktop's cookie: %w; if this process has a private /tmp, "+
				"share the broker's /tmp with it, or set OFFSTAGE_HOME to give it its own broker", err)
		}
	}
	if o.Lease == "" { // exec leaves the bus as the lease's holder prepared it
		if err := env.PrepareSession(ctx); err != nil {
			printMessage("warning: %v", err)
		}
	}
	return env, nil
}
