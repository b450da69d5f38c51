package config

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"strings"

	"github.com/offstage-dev/offstage/internal/home"
)

// Values are settings from one source, by name.
type Values map[string][]string

// IsFlag says whether arg is a setting's flag.
func IsFlag(arg string) bool {
	name, dashed := strings.CutPrefix(arg, "--")
	_, known := find(name)
	return dashed && known
}

// SecretVariable returns the variable that can carry a flag's value in its place, if that is a secret.
func SecretVariable(flag string) (name string, secret bool) {
	o, _ := find(strings.TrimPrefix(flag, "--"))
	return o.variable(), o.secret
}

// AddFlag checks and adds a value for a flag that IsFlag accepts.
func (vs Values) AddFlag(flag, value string) error {
	o, _ := find(strings.TrimPrefix(flag, "--"))
	if err := o.set(&Settings{}, value); err != nil {
		return fmt.Errorf("%s %s: %w", flag, o.quote(value), err)
	}
	vs.add(o, workingDir(), value)
	return nil
}

func (vs Values) add(o setting, dir, value string) {
	if o.resolve != nil {
		value = o.resolve(dir, value)
	}
	if !o.many {
		delete(vs, o.name)
	}
	vs[o.name] = append(vs[o.name], value)
}

// Pipe returns the value of the pipe setting, or "".
func (vs Values) Pipe() string { return strings.Join(vs["pipe"], "") }

func workingDir() string {
	dir, _ := os.Getwd()
	return dir
}

// Given is what a broker was told other than by config.toml.
type Given struct {
	Flags     Values `json:"flags"`
	Variables Values `json:"variables"`
	// Foreign are from another system's variables, and give way to config.toml.
	Foreign Values `json:"foreign,omitempty"`
}

// WithVariables pairs flags with the settings in this process's environment.
func WithVariables(flags Values) (Given, error) {
	given := Given{Flags: flags, Variables: Values{}, Foreign: Values{}}
	for _, o := range settings {
		if ms := strings.TrimSpace(os.Getenv(o.inMS)); ms != "" {
			given.Foreign.add(o, "", ms)
		}
		if value := os.Getenv(o.alias); value != "" {
			given.Foreign.add(o, workingDir(), value)
		}
		value := os.Getenv(o.variable())
		if value == "" {
			continue
		}
		values := []string{value}
		if o.many {
			values = strings.Fields(value)
		}
		for _, value := range values {
			if err := o.set(&Settings{}, value); err != nil && flags[o.name] == nil {
				return given, fmt.Errorf("%s=%s: %w", o.variable(), o.quote(value), err)
			}
			given.Variables.add(o, workingDir(), value)
		}
	}
	return given, nil
}

// Over returns g's values, and under's where g has none.
func (g Given) Over(under Given) Given {
	return Given{Flags: overlay(under.Flags, g.Flags), Variables: overlay(under.Variables, g.Variables), Foreign: overlay(under.Foreign, g.Foreign)}
}

// overlay lets later layers beat earlier ones.
func overlay(layers ...Values) Values {
	all := Values{}
	for _, layer := range layers {
		maps.Copy(all, layer)
	}
	return all
}

// Load adds config.toml and the defaults to what was given.
func Load(paths home.Paths, given Given) (Settings, error) {
	file, err := readFile(paths)
	if err != nil {
		return Settings{}, err
	}
	s := Settings{Paths: paths, Log: paths.Log}
	all := overlay(Values{"prefix": {ownPrefix(paths)}}, file, given.Variables, given.Flags)
	for _, o := range settings {
		values, ok := all[o.name]
		if !ok && o.alias != "" {
			values = given.Foreign[o.name]
		} else if ms := given.Foreign[o.name]; !ok && len(ms) > 0 {
			if o.set(&s, ms[0]+"ms") != nil {
				return s, fmt.Errorf("%s=%q: it must be a number of milliseconds, above 0", o.inMS, ms[0])
			}
		} else if !ok && o.usual != "" {
			values = []string{o.usual}
		}
		for _, value := range values {
			if err := o.set(&s, value); err != nil {
				return s, fmt.Errorf("--%s %s: %w", o.name, o.quote(value), err)
			}
		}
	}
	s.Rules.Fixed = s.Allocator == Static
	return s, errors.Join(s.check(), s.checkEndpoints())
}
