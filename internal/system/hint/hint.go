// Package hint finds external programs, and tells the user how to install those that are missing.
package hint

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
)

// managers are the package managers that we can name a command for.
var managers = []struct{ program, command string }{
	{"apt-get", "sudo apt-get install"},
	{"dnf", "sudo dnf install"},
	{"pacman", "sudo pacman -S"},
	{"apk", "sudo apk add"},
}

// packages maps a program to its package name under each of the managers, in the same order. It omits programs whose
// package has the program's own name.
var packages = map[string][4]string{
	"Xvfb":        {"xvfb", "xorg-x11-server-Xvfb", "xorg-server-xvfb", "xvfb"},
	"Xwayland":    {"xwayland", "xorg-x11-server-Xwayland", "xorg-xwayland", "xwayland"},
	"dbus-daemon": {"dbus", "dbus-daemon", "dbus", "dbus"},
	"firefox-esr": {"firefox-esr", "firefox", "firefox", "firefox-esr"},
}

// Install returns the command that installs a program on this system. If it finds no known package manager, it returns
// Debian's command.
func Install(program string) string {
	at := 0
	for i, m := range managers {
		if onPath(m.program) || slices.ContainsFunc(SystemPath(), func(dir string) bool { return onPath(filepath.Join(dir, m.program)) }) {
			at = i
			break
		}
	}
	if names, ok := packages[program]; ok {
		program = names[at]
	}
	return managers[at].command + " " + program
}

func onPath(program string) bool {
	_, err := exec.LookPath(program)
	return err == nil
}

// advice says how to get a program that is missing.
func advice(program string) string {
	if program == "Xvfb" && lacksXvfb() {
		return noXvfbAdvice
	}
	return "install it with: " + Install(program)
}

// Find looks for a program on PATH. Its error says how to install it.
func Find(program string) (string, error) {
	path, err := exec.LookPath(program)
	if err != nil {
		return "", fmt.Errorf("%s is not installed; %s", program, advice(program))
	}
	return path, nil
}

// FindGiven is like Find, but uses the path given in the named setting if there is one.
func FindGiven(program, setting, given string) (string, error) {
	if given == "" {
		return Find(program)
	}
	path, err := exec.LookPath(given)
	if err != nil && program == "Xvfb" && lacksXvfb() {
		return "", fmt.Errorf("%s cannot be run: %w; %s", setting, err, noXvfbAdvice)
	} else if err != nil {
		return "", fmt.Errorf("%s cannot be run: %w; correct it, or drop it and install %s with: %s", setting, err, program, Install(program))
	}
	return path, nil
}
