package config

import (
	"slices"

	"github.com/offstage-dev/offstage/internal/system/proc"
)

// Origin says how a broker was started, so that its successor can be started in the same way.
type Origin struct {
	// Automatic means that a command or a client started the broker because none ran.
	Automatic bool `json:"automatic"`
	// Environment is the broker's environment. The entries are bytes because they need not be valid UTF-8.
	Environment [][]byte `json:"environment,omitempty"`
	// Attributes is nil if the broker simply inherits the attributes of the process that starts it.
	Attributes *proc.Attributes `json:"attributes,omitempty"`
}

// Environ returns Environment as text.
func (o Origin) Environ() []string {
	env := make([]string, len(o.Environment))
	for i, variable := range o.Environment {
		env[i] = string(variable)
	}
	return env
}

// WithEnviron returns a copy of o whose Environment is env.
func (o Origin) WithEnviron(env []string) *Origin {
	o.Environment = make([][]byte, len(env))
	for i, variable := range env {
		o.Environment[i] = []byte(variable)
	}
	return &o
}

// forSuccessor returns the Origin with which a later broker should be started. It omits the variables of
// settings, which Given already records, and the variables that mark process trees, since the successor is
// not in those trees.
func (o Origin) forSuccessor() *Origin {
	if o.Attributes == nil {
		o.Attributes = new(proc.OwnAttributes())
	}
	return o.WithEnviron(proc.Filter(o.Environ(), func(name string) bool {
		return !proc.Matches(name, "OFFSTAGE_TREE_*") && !slices.ContainsFunc(settings, func(s setting) bool { return s.variable() == name })
	}))
}
