package session

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/offstage-dev/offstage/internal/system/home"
	"github.com/offstage-dev/offstage/internal/system/proc"
	"github.com/offstage-dev/offstage/internal/util/text"
)

// Parts holds the processes that a desktop's shim has started for one lease.
type Parts struct {
	Tree    *proc.Tree
	started []*part
}

type part struct {
	name    string
	process *proc.Child
	frozen  atomic.Bool
}

// Start starts a part, as Tree.StartLogged does. The part is killed if the shim is. SIGTERM would not do, because sway
// loses one that comes before its main loop has begun.
func (ps *Parts) Start(name string, c proc.Command, more ...*os.File) (*proc.Child, *proc.Output, error) {
	p := &part{name: name}
	c.Tethered, c.Disposable, c.Paused = true, true, p.frozen.Store
	process, output, err := ps.Tree.StartLogged(c, more...)
	if err == nil {
		p.process, ps.started = process, append(ps.started, p)
	}
	return process, output, err
}

// Frozen returns an error if a signal has stopped one of the parts.
func (ps *Parts) Frozen() error {
	for _, p := range ps.started {
		if p.frozen.Load() {
			return fmt.Errorf("its %s is frozen", p.name)
		}
	}
	return nil
}

// Kill kills the parts, and the rest of the tree apart from what is exempt.
func (ps *Parts) Kill(exempt proc.Exempt) {
	var known []*proc.Child
	for _, p := range ps.started {
		known = append(known, p.process)
	}
	ps.Tree.Kill(exempt, known...)
	ps.started = nil
}

// MakeRuntimeDir makes a lease's runtime folder inside its folder. It adds to env the variables that lead to the
// runtime folder, and those that hide the user's session.
func MakeRuntimeDir(folder string, env map[string]string) error {
	runtime := filepath.Join(folder, "run")
	if err := os.Mkdir(runtime, 0o700); err != nil {
		return err
	}
	LinkShared(runtime)
	home.Replace(env, RuntimeDir, runtime)
	for _, name := range Addresses {
		env[name] = "" // a client merges these variables into its own, so only an empty value can hide the user's
	}
	return nil
}

// Environ returns the environment for a program that a desktop starts itself.
func Environ(sets ...map[string]string) []string {
	return slices.DeleteFunc(proc.Environ(sets...), func(variable string) bool {
		name, value, _ := strings.Cut(variable, "=")
		return value == "" && slices.Contains(Addresses, name) || name == "WAYLAND_SOCKET"
	})
}

// BusSocket returns the path of the session bus in the runtime folder that env names. Programs look there when they
// have no address. Unlike an abstract socket, it is reachable from other network namespaces.
func BusSocket(env map[string]string) string { return filepath.Join(env[RuntimeDir], "bus") }

// StartBus starts a session bus whose services get the variables in env, and returns its address.
func (ps *Parts) StartBus(env map[string]string) (address string, err error) {
	daemon, err := exec.LookPath("dbus-daemon")
	if err != nil {
		return NoBus, nil //nolint:nilerr // most programs do without a bus, so long as they don't find the user's
	}
	reader, writer, err := os.Pipe()
	if err != nil {
		return "", err
	}
	defer reader.Close()
	bus, output, err := ps.Start("session bus", proc.Command{
		Path: daemon, Env: Environ(env),
		Args: []string{daemon, "--session", "--nofork", "--nopidfile", "--print-address=3", "--address=unix:path=" + BusSocket(env)},
	}, writer)
	_ = writer.Close()
	if err != nil {
		return "", err
	}
	if address, err = bufio.NewReader(reader).ReadString('\n'); err != nil {
		if strings.Contains(output.Text(), "password database") { // dbus-daemon refuses a user with no passwd entry, as under docker run --user
			return NoBus, nil
		}
		return "", output.Explain(fmt.Sprintf("the session bus exited with status %d", bus.Wait()))
	}
	return strings.TrimSpace(address), nil
}

// ProgramNames describes processes for a message. It omits any that are not visible in /proc.
func ProgramNames(pids []int) (names []string) {
	for _, pid := range pids {
		if name, err := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid)); err == nil {
			names = append(names, fmt.Sprintf("%s (pid %d)", text.Safe(strings.TrimSpace(string(name))), pid))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
