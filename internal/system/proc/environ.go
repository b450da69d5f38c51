package proc

import (
	"maps"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
)

// Environ returns this process's environment with the variables in sets added. Later sets override earlier ones.
func Environ(sets ...map[string]string) []string {
	env := os.Environ()
	for _, set := range sets {
		for _, name := range slices.Sorted(maps.Keys(set)) {
			env = append(env, name+"="+set[name])
		}
	}
	return (&exec.Cmd{Env: env}).Environ() // Cmd.Environ removes duplicates by the OS's rules
}

// Filter returns the variables in env for which keep(name) is true. On Windows, keep receives upper-case names.
func Filter(env []string, keep func(name string) bool) []string {
	kept := []string{} // never nil, which os/exec takes to mean this process's environment
	for _, variable := range env {
		if name, _, _ := strings.Cut(variable, "="); keep(canonical(name)) {
			kept = append(kept, variable)
		}
	}
	return kept
}

// Overlay merges environments. Later ones override earlier ones.
func Overlay(envs ...[]string) []string {
	return (&exec.Cmd{Env: append([]string{}, slices.Concat(envs...)...)}).Environ()
}

// Lookup returns a variable's value in env, or "".
func Lookup(env []string, name string) string {
	for _, variable := range slices.Backward(env) {
		if other, value, _ := strings.Cut(variable, "="); canonical(other) == canonical(name) {
			return value
		}
	}
	return ""
}

// EnvironOf returns the environment that a process was started with, or nothing if that cannot be read.
func EnvironOf(pid int) []string { return environOf(pid) }

// Matches reports whether a variable's name matches one of patterns. A pattern that ends in * matches a prefix.
func Matches(name string, patterns ...string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		prefix, open := strings.CutSuffix(pattern, "*")
		return name == pattern || open && strings.HasPrefix(name, prefix)
	})
}

// BrokerOnly reports whether a variable configures the broker or its connections to a container engine, a
// cluster or a database. Many of these hold secrets, so desktops and browsers get none of them.
func BrokerOnly(name string) bool {
	return Matches(name, "OFFSTAGE_*", "DOCKER_*", "KUBE*", "PG*", "PDPP_*") &&
		!Matches(name, "OFFSTAGE_HOME", "OFFSTAGE_PIPE", "OFFSTAGE_TREE_*")
}

func canonical(name string) string {
	if runtime.GOOS == "windows" {
		return strings.ToUpper(name)
	}
	return name
}
