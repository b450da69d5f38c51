// Package session keeps the services on a desktop's private bus apart from those of the user's session.
//
// A bus of its own is not enough for that. Services such as gnome-keyring, dconf, at-spi and gvfs also
// find each other through XDG_RUNTIME_DIR and through variables, so a desktop has its own of those too.
package session

import (
	"os"
	"path/filepath"

	"github.com/offstage-dev/offstage/internal/system/home"
)

// The variables that name a session's bus and runtime folder.
const (
	Bus        = "DBUS_SESSION_BUS_ADDRESS"
	RuntimeDir = "XDG_RUNTIME_DIR"
)

// Warning is not a variable for programs. Under this name, a desktop's variables may have a warning for its holder.
const Warning = "OFFSTAGE_DESKTOP_WARNING"

// NoBus is used as the bus address if dbus-daemon is not installed or cannot run for this user.
const NoBus = "disabled:"

// Addresses are the variables that lead a program to a service of the user's session without going through the bus.
var Addresses = []string{
	"AT_SPI_BUS_ADDRESS", "DBUS_SESSION_BUS_PID", "DBUS_SESSION_BUS_WINDOWID", "DBUS_STARTER_ADDRESS", "DBUS_STARTER_BUS_TYPE",
	"DESKTOP_AUTOSTART_ID", "GNOME_KEYRING_CONTROL", "GNOME_KEYRING_PID", "GNOME_TERMINAL_SCREEN", "GNOME_TERMINAL_SERVICE",
	"HYPRLAND_INSTANCE_SIGNATURE", "I3SOCK", "IBUS_ADDRESS", "NIRI_SOCKET", "PAM_KWALLET5_LOGIN", "SESSION_MANAGER", "SWAYSOCK",
}

// shared lists the entries of the user's runtime folder that are not tied to a desktop, and that a command may
// still need.
var shared = []string{
	// Container engines and virtual machines.
	"buildkit", "containerd-rootless", "containers", "crun", "docker", "docker.pid", "docker.sock", "libpod", "libvirt",
	"netns", "podman", "runc",
	// Sound. PulseAudio's clients refuse a folder that is a link, so only its socket is linked.
	"pipewire-0", "pipewire-0-manager", "pulse/native",
	// Key agents.
	"gnupg", "openssh_agent", "ssh-agent", "ssh-agent.socket",
	// The socket of systemctl --user.
	"systemd/private",
}

// LinkShared links the shared entries of the user's runtime folder into a desktop's runtime folder, dir.
// It leaves the entries that dir already has.
func LinkShared(dir string) {
	user := home.Getenv(RuntimeDir)
	if !filepath.IsAbs(user) {
		return
	}
	for _, name := range shared {
		target := filepath.Join(user, name)
		if _, err := os.Lstat(target); err != nil {
			continue
		}
		if parent := filepath.Dir(name); parent != "." {
			_ = os.Mkdir(filepath.Join(dir, parent), 0o700)
		}
		_ = os.Symlink(target, filepath.Join(dir, name))
	}
}
