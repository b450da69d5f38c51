package home

import (
	"os"
	"os/user"
	"path/filepath"
	"runtime"
	"strings"
)

// A lease can replace the variables that name the user's folders, such as HOME and XDG_RUNTIME_DIR.
// It records both values of each, so that offstage still finds the user's broker from inside the lease.
const (
	userPrefix  = "OFFSTAGE_USER_"     // the user's value, which is empty if the variable was unset
	leasePrefix = "OFFSTAGE_REPLACED_" // the value that the lease put in its place
)

// Replace sets the variable name to dir in env, and records the user's value there for Getenv.
func Replace(env map[string]string, name, dir string) {
	env[name], env[leasePrefix+name], env[userPrefix+name] = dir, dir, Getenv(name)
}

// Forget removes the variable name from env, together with what Replace recorded about it.
func Forget(env map[string]string, name string) {
	delete(env, name)
	delete(env, leasePrefix+name)
	delete(env, userPrefix+name)
}

// Getenv is like os.Getenv, but returns the user's value of a variable that a lease has replaced.
// If a program in the lease has changed the variable again, Getenv returns that program's value.
func Getenv(name string) string {
	value := os.Getenv(name)
	if value != "" && value == os.Getenv(leasePrefix+name) {
		return os.Getenv(userPrefix + name)
	}
	return value
}

// LeaveLease restores the variables that name the user's folders, if this process was started inside a lease
// that replaced them. A broker calls it first, because a lease's folders are erased while the broker still
// runs.
func LeaveLease() {
	for _, variable := range os.Environ() {
		record, _, _ := strings.Cut(variable, "=")
		name, replaced := strings.CutPrefix(record, leasePrefix)
		if !replaced {
			continue
		}
		if value := Getenv(name); value == "" {
			_ = os.Unsetenv(name)
		} else {
			_ = os.Setenv(name, value)
		}
		_ = os.Unsetenv(record)
		_ = os.Unsetenv(userPrefix + name)
	}
}

// Expand replaces a leading ~ or ~NAME in path with that user's home folder, as a shell would.
// Like a shell, it leaves the path as it is if there is no such user.
func Expand(path string) string {
	rest, ok := strings.CutPrefix(filepath.ToSlash(path), "~")
	if !ok {
		return path
	}
	name, rest, _ := strings.Cut(rest, "/")
	dir := Getenv("HOME")
	if runtime.GOOS == "windows" {
		dir = Getenv("USERPROFILE")
	}
	if name != "" || dir == "" {
		account, err := user.Current()
		if name != "" {
			account, err = user.Lookup(name)
		}
		if err != nil {
			return path
		}
		dir = account.HomeDir
	}
	return filepath.Join(dir, rest)
}
