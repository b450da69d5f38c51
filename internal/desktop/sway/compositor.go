//go:build linux

package sway

import (
	"bufio"
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/offstage-dev/offstage/internal/desktop/seat"
	"github.com/offstage-dev/offstage/internal/desktop/session"
	"github.com/offstage-dev/offstage/internal/desktop/swayipc"
	"github.com/offstage-dev/offstage/internal/desktop/xvfb"
	"github.com/offstage-dev/offstage/internal/system/hint"
	"github.com/offstage-dev/offstage/internal/system/proc"
)

// settings is sway's whole configuration. It has no key bindings, so every key reaches the programs. Sway runs the
// last line once it accepts clients.
const settings = `xwayland %s
output HEADLESS-1 mode --custom %s scale %g
swaybg_command -
swaynag_command -
for_window [tiling] floating enable
floating_minimum_size -1 x -1
floating_maximum_size -1 x -1
focus_follows_mouse no
focus_on_window_activation focus
mouse_warping none
seat seat0 fallback true
seat * keyboard_grouping none
# A busy program would otherwise repeat a key whose release it has not read yet.
input * repeat_rate 0
exec echo "$WAYLAND_DISPLAY $DISPLAY" >&3
`

// compositor is one sway, with the folder and the session of its lease. Nothing changes its fields after start.
//
// The folder holds the X cookie, the seat's socket, the lease's runtime folder, and a folder for sway's own files.
type compositor struct {
	folder  *xvfb.Folder
	process *proc.Child
	output  *proc.Output
	display string // the path of the Wayland socket
	seat    *seat.Seat
	env     map[string]string
	files   []string // what must not have been deleted when the desktop is lent
}

func (c *compositor) start(parts *session.Parts, request Request) error {
	program, err := find("sway")
	if err != nil {
		return fmt.Errorf("a Wayland desktop was asked for, but %w", err)
	}
	if c.folder, err = xvfb.NewFolder(); err != nil {
		return err
	}
	c.env = map[string]string{"XAUTHORITY": filepath.Join(c.folder.Path, "Xauthority")}
	for _, b := range session.Backends {
		c.env[b.Name] = b.Wayland // one is empty, which toolkits take as unset
	}
	if err := session.MakeRuntimeDir(c.folder.Path, c.env); err != nil {
		return err
	}
	if err := c.launch(parts, program, request); err != nil {
		return err
	}
	if c.seat, err = seat.Serve(c.display); err != nil {
		return fmt.Errorf("cannot give the compositor a keyboard and a pointer: %w", err)
	}
	if c.env[session.Bus], err = parts.StartBus(c.env); err != nil {
		return err
	}
	if c.env[session.Warning] == "" {
		c.output.Forget() // a good start prints errors too, about the GPU and the displays that sway skipped
	}
	c.files = []string{c.display, swayipc.Socket(c.display), seat.Socket(c.display), c.env["XAUTHORITY"], c.env[session.RuntimeDir], session.BusSocket(c.env)}
	c.files = slices.DeleteFunc(c.files, missing) // there may be no bus
	return nil
}

// find looks for a program. The path does not lead through the broker's own links, which another user cannot follow.
func find(program string) (string, error) {
	path, err := hint.Find(program)
	if dir, unresolved := filepath.EvalSymlinks(filepath.Dir(path)); err == nil && unresolved == nil {
		path = filepath.Join(dir, program)
	}
	return path, err
}

// launch starts sway, waits until it accepts clients, and adds the addresses of its sockets to c.env.
func (c *compositor) launch(parts *session.Parts, program string, request Request) error {
	own := filepath.Join(c.folder.Path, "sway")
	config, cookieFile := filepath.Join(own, "config"), filepath.Join(own, "Xauthority")
	if err := os.Mkdir(own, 0o700); err != nil {
		return err
	}
	as := chooseUser(own)
	x, err := prepareXwayland(cookieFile, as.other())
	if err != nil {
		return err
	}
	defer x.started()
	size := request.Screen[:strings.LastIndex(request.Screen, "x")]
	cookie := xvfb.NewAuthority()
	err = cmp.Or(
		os.WriteFile(c.env["XAUTHORITY"], cookie, 0o600),
		os.WriteFile(cookieFile, cookie, 0o600),
		os.WriteFile(config, fmt.Appendf(nil, settings, x.setting(), size, cmp.Or(request.Scale, 1)), 0o600),
		as.handOver(own, cookieFile, config),
	)
	if err != nil {
		return err
	}
	reader, writer, err := os.Pipe()
	if err != nil {
		return err
	}
	defer reader.Close()
	c.env["SWAYSOCK"] = swayipc.Socket(filepath.Join(own, "socket"))
	c.process, c.output, err = parts.Start("compositor", proc.Command{
		// The first flag keeps sway from refusing a machine that has Nvidia's driver, which a headless one never uses.
		Path: program, Args: []string{program, "--unsupported-gpu", "--config", config},
		Env: c.environ(own, as), User: as.id, Namespace: as.namespace,
	}, writer, x.script)
	if _ = writer.Close(); err != nil {
		return as.explain(err)
	}
	line, err := bufio.NewReader(reader).ReadString('\n')
	if err != nil {
		return c.wait()
	}
	socket, xDisplay, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
	// The path is absolute, so that it also holds for a command that keeps the user's runtime folder.
	c.display = filepath.Join(own, socket)
	c.env["WAYLAND_DISPLAY"], c.env["DISPLAY"] = c.display, xDisplay
	if x.installed && xDisplay == "" {
		c.env[session.Warning] = noDisplay
	}
	return checkDisplay(xDisplay)
}

// environ returns sway's environment. It has none of the variables with which the user has set up their own compositor.
func (c *compositor) environ(own string, as user) []string {
	ours := map[string]string{
		session.RuntimeDir: own, session.Bus: "unix:path=" + session.BusSocket(c.env),
		"WLR_BACKENDS": "headless", "WLR_RENDERER": "pixman", "WLR_LIBINPUT_NO_DEVICES": "1", "WLR_XWAYLAND": scriptPath,
	}
	if as.other() {
		maps.Copy(ours, map[string]string{"HOME": own, "XDG_CACHE_HOME": own, "XDG_CONFIG_HOME": own})
	}
	return proc.Filter(session.Environ(c.env, ours), func(name string) bool {
		return ours[name] != "" || !proc.Matches(name, "DISPLAY", "WAYLAND_*", "WLR_*", "_WAYLAND_DISPLAY", "XKB_DEFAULT_*", "XCURSOR_*")
	})
}

// wait blocks until sway has exited, and returns an error with its exit status and last output.
func (c *compositor) wait() error {
	return c.output.Explain(fmt.Sprintf("sway exited with status %d", c.process.Wait()))
}

// stop kills the desktop's processes, and removes its files. The compositor may be nil, or only partly started.
func (c *compositor) stop(parts *session.Parts) {
	if c == nil {
		parts.Kill(nil)
		return
	}
	if c.process != nil {
		releaseDisplay(c.process.PID)
	}
	parts.Kill(nil)
	if c.seat != nil {
		c.seat.Close()
	}
	c.folder.Remove()
}
