package shim

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/offstage-dev/offstage/internal/system/home"
)

// The kinds of shim that outlive a broker. Each is the name of a folder in the runtime folder.
const (
	Desktops        = "desktops"
	Browsers        = "browser-shims"
	BrowserDesktops = "browser-desktops"
)

// Registry records one broker's shims of one kind. Each shim has a name, and a folder of that name in Dir. On
// Linux each shim also listens on an abstract socket, which remains if Dir is deleted.
type Registry struct {
	Dir string
	// owner identifies the broker and the kind. It leaves out the runtime folder, which can move between logins.
	owner string
	// fallback replaces Dir if the runtime folder is gone and cannot be created again.
	fallback string
}

// RegistryOf returns a broker's registry for one kind of shim.
func RegistryOf(paths home.Paths, kind string) Registry {
	return Registry{Dir: filepath.Join(paths.Runtime, kind), owner: filepath.Join(paths.State, kind), fallback: filepath.Join(paths.Fallback().Runtime, kind)}
}

// Wayland returns the registry of the Wayland desktops that go with a registry of desktops. They are recorded apart, so
// that a broker from before Wayland does not take them for X desktops.
func (r Registry) Wayland() Registry {
	const suffix = "-wayland"
	if r.Dir, r.owner = r.Dir+suffix, r.owner+suffix; r.fallback != "" {
		r.fallback += suffix
	}
	return r
}

// Writable returns a registry in which a new shim can be recorded. If Dir cannot be created, as after a logout,
// the result uses the fallback runtime folder, to which the broker has moved too.
func (r Registry) Writable() Registry {
	if os.MkdirAll(r.Dir, 0o700) != nil && r.fallback != "" {
		r.Dir = r.fallback
	}
	return r
}

// Names lists the shims. It includes those that were killed and left their folders behind.
func (r Registry) Names() ([]string, error) {
	entries, err := os.ReadDir(r.Dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	names := r.listening()
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// AnyLeft reports whether a broker that has ended may have left desktops or browsers running.
func AnyLeft(paths home.Paths) bool {
	slots, browsers := RegistryOf(paths, Desktops), RegistryOf(paths, BrowserDesktops)
	return slices.ContainsFunc([]Registry{slots, slots.Wayland(), browsers, browsers.Wayland(), RegistryOf(paths, Browsers)}, func(r Registry) bool {
		names, _ := r.Names()
		return len(names) > 0
	})
}
