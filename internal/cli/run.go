package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/offstage-dev/offstage/internal/run"
	"github.com/offstage-dev/offstage/internal/util/text"
)

// runFlags holds the flags of the run command. Some are stored directly in Options, and resolve translates the rest.
type runFlags struct {
	run.Options
	desktop, noDesktop bool
	noWait             bool
	stablePorts        bool
	ready              readyFlags
	waitTimeout, ttl   time.Duration
	browser            browserFlags
	watch              bool
	wayland            waylandFlags
}

func (a *app) runCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "run [flags] -- CMD [ARG...]",
		Short: "Run a command on a private desktop, with its own ports or browser",
		Long: `Run takes a lease, runs CMD under it and gives it back. When CMD ends, or run
is killed, all that CMD started ends too, unless --keep-daemons is given.

It exits with CMD's status (128+n for a signal), 124 on --timeout, 125 for a
failure of its own, and 126 or 127 if CMD cannot be run.`,
		Example: `  offstage run -- pytest tests/gui
  offstage run --no-desktop --port PORT --port DB_PORT -- npm test
  offstage run --profile work --headless -- node scrape.js`,
		Annotations:           wrapper,
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			f.Command = args
			if err := f.resolve(cmd.Flags().Changed); err != nil {
				return err
			}
			if err := f.ready.addTo(&f.Options, cmd.Flags().Changed); err != nil {
				return err
			}
			return a.run(cmd, f.Options)
		},
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	f.registerLease(flags)
	flags.BoolVar(&f.Expand, "expand", false, expandUsage)
	flags.BoolVar(&f.KeepDaemons, "keep-daemons", false, keepDaemonsUsage)
	flags.DurationVar(&f.Timeout, "timeout", 0, "end the command after `TIME`, such as 5m")
	f.registerViewing(flags)
	flags.BoolVar(&f.Detach, "detach", false, "print the lease's id and return; offstage logs prints the output")
	f.ready.register(flags)
	flags.DurationVar(&f.ttl, "ttl", time.Minute, "with --url, the `TIME` for which the lease outlasts a loss of contact")
	flags.StringVar(&f.Screenshot, "screenshot", "", "save the screen in the PNG `FILE` just before --timeout ends the command")
	flags.StringVar(&f.Record, "record", "", "record the desktop or the browser in `FILE` (.mp4, .mkv or .webm); needs ffmpeg")
	flags.StringVar(&f.Artifacts, "artifacts", "", "if the command fails, keep its last picture, a video and logs in a new folder in `DIR`")
	return cmd
}

// registerLease adds the flags that describe the lease, which run and open share.
func (f *runFlags) registerLease(flags *pflag.FlagSet) {
	flags.SortFlags = false
	flags.StringVar(&f.Request.Name, "name", "", "a `NAME` that other commands accept in place of the lease's id")
	flags.StringArrayVar(&f.PortNames, "port", nil, "lease a port, and put it in the variable `NAME` (repeatable)")
	flags.BoolVar(&f.stablePorts, "stable-ports", false, "give this folder the same port for each --port NAME whenever it is free")
	flags.BoolVar(&f.noDesktop, "no-desktop", false, "take no desktop")
	flags.BoolVar(&f.desktop, "desktop", false, "take a desktop as well as a browser")
	flags.StringVar(&f.Request.Screen, "screen", "", "the size of the desktop and of the browser's screen, as `WxH` or WxHxDEPTH (default 1280x1024x24)")
	flags.IntVar(&f.Request.DPI, "dpi", 0, dpiUsage)
	flags.BoolVar(&f.Request.WM, "wm", false, "put a window manager (Openbox) on the desktop")
	f.wayland.register(flags)
	flags.BoolVar(&f.HostBus, "host-bus", false, "stay on your own session bus, as snaps need to")
	flags.BoolVar(&f.PrivateHome, "private-home", false, "give the command an empty home and XDG folders, under $OFFSTAGE_DIR")
	f.browser.register(flags)
	flags.StringVar((*string)(&f.Request.Priority), "priority", "", "the `CLASS` to queue in: interactive (the default) or background")
	flags.BoolVar(&f.noWait, "no-wait", false, "fail rather than queue")
	flags.DurationVar(&f.waitTimeout, "wait-timeout", 0, "give up after queueing for `TIME`, such as 30s")
	flags.StringVar(&f.Request.Tag, "tag", "", "`TEXT` that says what the lease is for (default: the command)")
}

// resolve checks that run's flags are compatible, and completes the request from them.
func (f *runFlags) resolve(given func(flag string) bool) error {
	r := &f.Request
	switch err := f.resolveLease(given); {
	case err != nil:
		return err
	case len(f.Command) == 0:
		return errors.New("give a command to run, as in: offstage run -- xdpyinfo")
	case given("ttl") && (!given("url") || f.ttl < time.Second):
		return errors.New("--ttl needs --url, and must be 1s or more")
	case f.Screenshot != "" && f.Timeout == 0:
		return errors.New("--screenshot needs --timeout, which says when to take it; offstage screenshot takes one at any time")
	case f.Screenshot != "" && !*r.Desktop && r.Browser == nil:
		return errors.New("--screenshot needs a desktop or a browser")
	case f.Record != "" && !*r.Desktop && r.Browser == nil:
		return errors.New("--record needs a desktop or a browser")
	case given("artifacts") && f.Artifacts == "":
		return errors.New("--artifacts is empty; give it a folder")
	}
	r.Log = f.Detach
	r.Early = !f.Detach && f.Record == "" && f.Artifacts == "" // these would not report the failure of a desktop that is still starting
	if given("url") {
		r.TTLMS = f.ttl.Milliseconds()
	}
	if f.GivenTag = r.Tag; r.Tag == "" {
		r.Tag = tagOf(f.Command)
	}
	return f.resolveViewing()
}

// resolveLease is like resolve, for the flags that registerLease adds.
func (f *runFlags) resolveLease(given func(flag string) bool) error {
	r := &f.Request
	if err := f.browser.addTo(r, f.noDesktop || given("url"), given); err != nil {
		return err
	}
	if err := f.wayland.addTo(r, f.noDesktop, given); err != nil {
		return err
	}
	wantsDesktop := f.desktop || r.Screen != "" || r.WM || r.DPI != 0 || f.wayland.wanted
	switch {
	case f.noDesktop && wantsDesktop:
		return errors.New("--no-desktop cannot go with --desktop, --screen, --dpi or --wm")
	case f.noWait && given("wait-timeout"):
		return errors.New("--no-wait cannot go with --wait-timeout")
	case f.Timeout < 0 || f.waitTimeout < 0:
		return errors.New("--timeout and --wait-timeout cannot be negative")
	case given("dpi") && r.DPI <= 0:
		return errDPI
	case f.stablePorts && len(f.PortNames) == 0:
		return errors.New("--stable-ports needs a port to keep, as in: --stable-ports --port PORT")
	case given("name") && r.Name == "":
		return errors.New("--name is empty")
	}
	for i, name := range f.PortNames {
		if !isVariable(name) {
			return fmt.Errorf("--port %q: it takes the name of a variable to put a free port in, as in --port PORT", name)
		}
		if slices.Contains(f.PortNames[:i], name) {
			return fmt.Errorf("--port %s is given twice", name)
		}
	}
	r.Desktop = new(wantsDesktop || !f.noDesktop && r.Browser == nil)
	r.Ports, r.AnySlot = len(f.PortNames), true
	if f.stablePorts {
		r.StablePorts = &f.PortNames
	}
	if r.Wait = !f.noWait; given("wait-timeout") {
		r.WaitMS = max(1, f.waitTimeout.Milliseconds())
	}
	return nil
}

func isVariable(name string) bool {
	const letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_"
	return name != "" && strings.Contains(letters, name[:1]) && strings.Trim(name, letters+"0123456789") == ""
}

const dpiUsage = "the X desktop's resolution, as `N` dots per inch"

var errDPI = errors.New("--dpi takes a number of dots per inch, such as 96 or 192")

const expandUsage = "replace {NAME} in the command's arguments with the lease's variable NAME"

const keepDaemonsUsage = "leave the daemons that the command starts running (or set " + run.KeepDaemonsVariable + "=1)"

// keepDaemonsFromEnvironment reads the environment variable that is equivalent to --keep-daemons.
func keepDaemonsFromEnvironment() (bool, error) {
	value := cmp.Or(os.Getenv(run.KeepDaemonsVariable), "0")
	keep, err := strconv.ParseBool(value)
	if err != nil {
		return false, fmt.Errorf("%s is %.40q; it must be 1 or 0", run.KeepDaemonsVariable, value)
	}
	return keep, nil
}

func (a *app) run(cmd *cobra.Command, o run.Options) (err error) {
	if !cmd.Flags().Changed("keep-daemons") {
		if o.KeepDaemons, err = keepDaemonsFromEnvironment(); err != nil {
			return err
		}
	}
	broker, err := a.broker(cmd)
	if err != nil {
		return err
	}
	o.Pipe, o.URL, o.Token = broker.Pipe, broker.URL, broker.Token
	status, err := run.Run(cmd.Context(), o)
	a.status = &status
	return err
}

// tagOf returns the default tag of a run. It is long, because the runs of one project often differ in a single late argument.
func tagOf(command []string) string { return text.Abridge(strings.Join(command, " "), 1000) }
