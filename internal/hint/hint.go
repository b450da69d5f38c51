// Package hint says how to install a program that is missing.
package hint

import (
	"fmt"
	"os/exec"
)

// managers are the package managers that we can name a command for.
var managers = []struct{ program, command string }{
	{"apt-get", "sudo apt-get install"},
	{"dnf", "sudo dnf install"},
	{"pacman", "sudo pacman -S"},
	{"apk", "sudo apk add"},
}

// packages names a program's package for each of the managers, where that is not the program's own name.
var packages = map[string][4]string{
	"Xvfb":        {"xvfb", "xorg-x11-server-Xvfb", "xorg-server-xvfb", "xvfb"},
	"dbus-daemon": {"dbus", "dbus-daemon", "dbus", "dbus"},
}

// Install returns the command that installs a program here. With no manager in sight it is Debian's.
func Install(program string) string {
	at := 0
	for i, m := range managers {
		if _, err := exec.LookPath(m.program); err == nil {
			at = i
			break
		}
	}
	if names, ok := packages[program]; ok {
		program = names[at]
	}
	return managers[at].command + " " + program
}

// Find looks for a program on PATH. Its error says how to install it.
func Find(program string) (string, error) {
	path, err := exec.LookPath(program)
	if err != nil {
		return "", fmt.Errorf("%s is not installed; install it with: %s", program, Install(program))
	}
	return path, nil
}

// FindGiven is Find for a program that a setting may name instead.
func FindGiven(program, setting, given string) (string, error) {
	if given == "" {
		return Find(program)
	}
	path, err := exec.LookPath(given)
	if err != nil {
		return "", fmt.Errorf("%s cannot be run: %w; correct it, or drop it and install %s with: %s", setting, err, program, Install(program))
	}
	return path, nil
}
