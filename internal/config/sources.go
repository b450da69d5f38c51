package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"strings"

	"github.com/offstage-dev/offstage/internal/system/home"
)

// Values are settings from one source, by name.
type Values map[string][]string

// IsFlag reports whether arg is a setting's flag.
func IsFlag(arg string) bool {
	name, dashed := strings.CutPrefix(arg, "--")
	_, known := find(name)
	return dashed && known
}

// Switch reports whether arg is the flag of a setting that is on or off, such as --standby or --standby=false. If so,
// it returns the flag and its value.
func Switch(arg string) (flag, value string, ok bool) {
	flag, value, given := strings.Cut(arg, "=")
	if !given {
		value = "true"
	}
	o, _ := find(strings.TrimPrefix(flag, "--"))
	return flag, value, IsFlag(flag) && o.value == ""
}

// SecretVariable returns the environment variable that corresponds to a flag, and reports whether the flag's
// value is a secret.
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
	if !o.repeatable {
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

// Given holds the settings that a broker received from sources other than config.toml.
type Given struct {
	Flags     Values `json:"flags"`
	Variables Values `json:"variables"`
	// Foreign holds values from other systems' variables. They have lower precedence than config.toml.
	Foreign Values `json:"foreign,omitempty"`
	// Origin is nil in settings that version 0.1 saved.
	Origin *Origin `json:"origin,omitempty"`
}

// WithVariables returns a Given that holds flags and the settings in this process's environment.
func WithVariables(flags Values) (Given, error) {
	given := Given{Flags: flags, Variables: Values{}, Foreign: Values{}}
	for _, o := range settings {
		if ms := strings.TrimSpace(os.Getenv(o.aliasMS)); ms != "" {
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
		if o.repeatable {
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

// Over merges g with under. Where both have a value, the one in g wins.
func (g Given) Over(under Given) Given {
	return Given{
		Flags: overlay(under.Flags, g.Flags), Variables: overlay(under.Variables, g.Variables), Foreign: overlay(under.Foreign, g.Foreign),
		Origin: cmp.Or(g.Origin, under.Origin),
	}
}

// overlay merges layers. Later layers override earlier ones.
func overlay(layers ...Values) Values {
	all := Values{}
	for _, layer := range layers {
		maps.Copy(all, layer)
	}
	return all
}

// Load combines given with config.toml and the defaults, and returns the complete settings.
func Load(paths home.Paths, given Given) (Settings, error) {
	file, presets, err := readFile(paths)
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
				return s, fmt.Errorf("%s=%q: it must be a number of milliseconds, above 0", o.aliasMS, ms[0])
			}
		} else if !ok && o.defaultValue != "" {
			values = []string{o.defaultValue}
		}
		for _, value := range values {
			if err := o.set(&s, value); err != nil {
				return s, fmt.Errorf("--%s %s: %w", o.name, o.quote(value), err)
			}
		}
	}
	s.Docker.MemoryChosen, s.Docker.CPUsChosen = all["docker-memory"] != nil, all["docker-cpus"] != nil
	s.Rules.Fixed, s.Rules.Catalog.Presets = s.Allocator == Static, presets
	return s, errors.Join(s.check(), s.checkEndpoints())
}
