// Package environ combines a lease's variables with those of the process that took the lease.
package environ

import (
	"maps"
	"slices"
	"strings"

	"github.com/offstage-dev/offstage/internal/desktop/session"
	"github.com/offstage-dev/offstage/internal/system/home"
	"github.com/offstage-dev/offstage/internal/system/proc"
)

// Changes turn this process's environment into that of a command under a lease.
type Changes struct {
	Set   map[string]string
	Unset []string
}

// New returns the changes for a lease with the given variables.
// With hostBus, the command stays on the caller's session bus and keeps the caller's runtime folder.
func New(lease map[string]string, hostBus bool) Changes {
	c := Changes{Set: map[string]string{}}
	maps.Copy(c.Set, lease)
	if lease["WAYLAND_DISPLAY"] != "" {
		c.chooseWaylandBackends()
	} else if lease["DISPLAY"] != "" {
		c.chooseBackends()
	}
	if lease[session.Bus] != "" {
		c.chooseSession(hostBus)
	}
	if slices.ContainsFunc(browserVariables, func(name string) bool { return lease[name] != "" }) {
		c.Unset = append(c.Unset, browserVariables...) // an outer lease's browser may have another engine
	}
	c.bypassProxy()
	return c
}

// browserVariables lead to a lease's browser. A lease has only those of its engine.
var browserVariables = []string{"OFFSTAGE_CDP_URL", "OFFSTAGE_CDP_WS", "OFFSTAGE_CDP_ADDR", "OFFSTAGE_BIDI_WS", "OFFSTAGE_MARIONETTE_PORT"}

func (c *Changes) chooseSession(hostBus bool) {
	for _, name := range session.Addresses {
		if c.Set[name] == "" { // a grant cannot unset them, and some programs warn about an empty one
			delete(c.Set, name)
		}
	}
	if hostBus {
		delete(c.Set, session.Bus)
		home.Forget(c.Set, session.RuntimeDir)
		return
	}
	c.Unset = append(c.Unset, session.Addresses...)
	if dir := c.Set[session.RuntimeDir]; dir != "" {
		home.Replace(c.Set, session.RuntimeDir, dir)
	}
}

// Environ returns this process's environment with the changes made.
func (c Changes) Environ() []string {
	return slices.DeleteFunc(proc.Environ(c.Set), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		_, set := c.Set[name]
		return !set && slices.Contains(c.Unset, name)
	})
}
