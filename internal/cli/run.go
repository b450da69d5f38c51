package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/offstage-dev/offstage/internal/run"
	"github.com/offstage-dev/offstage/internal/text"
	"github.com/offstage-dev/offstage/protocol"
)

// runFlags are run's flags: those that go straight into Options, and those that need more thought.
type runFlags struct {
	run.Options
	desktop, noDesktop bool
	noWait             bool
	waitTimeout, ttl   time.Duration
	wantBrowser        bool
	browser            protocol.BrowserRequest
}

func (a *app) runCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "run [flags] -- CMD [ARG...]",
		Short: "Run a command on a private desktop, with its own ports or browser",
		Long: `Run takes a lease, runs CMD under it and gives it back. When CMD ends, or run
is killed, all that CMD started ends too.

It exits with CMD's status (128+n for a signal), 124 on --timeout, 125 for a
failure of its own, and 126 or 127 if CMD cannot be run.`,
		Example: `  offstage run -- pytest tests/gui
  offstage run --no-desktop --port PORT --port DB_PORT -- npm test
  offstage run --profile work --headless -- node scrape.js`,
		Annotations:           wrapper,
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			f.Command = args
			if err := f.settle(cmd.Flags().Changed); err != nil {
				return err
			}
			return a.run(cmd, f.Options)
		},
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.SortFlags = false
	flags.StringArrayVar(&f.PortNames, "port", nil, "lease a port, and put it in the variable `NAME` (repeatable)")
	flags.BoolVar(&f.noDesktop, "no-desktop", false, "take no desktop")
	flags.BoolVar(&f.desktop, "desktop", false, "take a desktop as well as a browser")
	flags.StringVar(&f.Request.Screen, "screen", "", "the desktop's size, as `WxH` or WxHxDEPTH (default 1280x1024x24)")
	flags.BoolVar(&f.Request.WM, "wm", false, "put a window manager (Openbox) on the desktop")
	flags.BoolVar(&f.HostBus, "host-bus", false, "stay on your own session bus, as snaps need to")
	flags.BoolVar(&f.wantBrowser, "browser", false, "lease a throwaway browser, at $OFFSTAGE_CDP_URL")
	flags.StringVar(&f.browser.Profile, "profile", "", "lease the browser that keeps its logins under `NAME`")
	flags.BoolVar(&f.browser.Copy, "copy", false, "take a throwaway with the profile's logins, and leave the profile alone")
	flags.BoolVar(&f.browser.Headless, "headless", false, "lease a headless browser")
	flags.BoolVar(&f.browser.Retain, "retain", false, "keep the profile's browser running afterwards, session cookies and all")
	flags.StringVar((*string)(&f.Request.Priority), "priority", "", "the `CLASS` to queue in: interactive (the default) or background")
	flags.BoolVar(&f.noWait, "no-wait", false, "fail rather than queue")
	flags.DurationVar(&f.waitTimeout, "wait-timeout", 0, "give up after queueing for `TIME`, such as 30s")
	flags.DurationVar(&f.Timeout, "timeout", 0, "end the command after `TIME`, such as 5m")
	flags.BoolVar(&f.Detach, "detach", false, "print the lease's id and return; output goes to a log that ps names")
	flags.StringVar(&f.Request.Tag, "tag", "", "`TEXT` that says what the lease is for (default: the command)")
	flags.DurationVar(&f.ttl, "ttl", time.Minute, "with --url, the `TIME` for which the lease outlasts a loss of contact")
	flags.StringVar(&f.Screenshot, "screenshot", "", "save the screen in the PNG `FILE` just before --timeout ends the command")
	flags.StringVar(&f.Record, "record", "", "record the X desktop in `FILE` (.mp4, .mkv or .webm); needs ffmpeg")
	return cmd
}

// settle checks the flags against each other, and completes the request.
func (f *runFlags) settle(given func(flag string) bool) error {
	r := &f.Request
	shaped := f.desktop || r.Screen != "" || r.WM
	switch badName := profileNames(nil, []string{f.browser.Profile}); {
	case len(f.Command) == 0:
		return errors.New("give a command to run, as in: offstage run -- xdpyinfo")
	case f.noDesktop && shaped:
		return errors.New("--no-desktop cannot go with --desktop, --screen or --wm")
	case f.noWait && given("wait-timeout"):
		return errors.New("--no-wait cannot go with --wait-timeout")
	case f.Timeout < 0 || f.waitTimeout < 0:
		return errors.New("--timeout and --wait-timeout cannot be negative")
	case given("ttl") && (!given("url") || f.ttl < time.Second):
		return errors.New("--ttl needs --url, and must be 1s or more")
	case given("profile") && badName != nil:
		return badName
	case (f.browser.Copy || f.browser.Retain) && f.browser.Profile == "":
		return errors.New("--copy and --retain need --profile")
	}
	for i, name := range f.PortNames {
		if !isVariable(name) {
			return fmt.Errorf("--port %q: it takes the name of a variable to put a free port in, as in --port PORT", name)
		}
		if slices.Contains(f.PortNames[:i], name) {
			return fmt.Errorf("--port %s is given twice", name)
		}
	}
	if f.wantBrowser || f.browser != (protocol.BrowserRequest{}) {
		r.Browser = &f.browser
	}
	r.Desktop = new(shaped || !f.noDesktop && r.Browser == nil)
	switch {
	case f.Screenshot != "" && f.Timeout == 0:
		return errors.New("--screenshot needs --timeout, which says when to take it; offstage screenshot takes one at any time")
	case f.Screenshot != "" && !*r.Desktop && r.Browser == nil:
		return errors.New("--screenshot needs a desktop or a browser")
	case f.Record != "" && !*r.Desktop:
		return errors.New("--record records the lease's desktop, and this one would have none")
	}
	r.Ports, r.AnySlot, r.Log = len(f.PortNames), true, f.Detach
	if r.Wait = !f.noWait; given("wait-timeout") {
		r.WaitMS = max(1, f.waitTimeout.Milliseconds())
	}
	if given("url") {
		r.TTLMS = f.ttl.Milliseconds()
	}
	if r.Tag == "" {
		r.Tag = text.Clip(strings.Join(f.Command, " "), 60)
	}
	return nil
}

func isVariable(name string) bool {
	const letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_"
	return name != "" && strings.Contains(letters, name[:1]) && strings.Trim(name, letters+"0123456789") == ""
}

func (a *app) execCommand() *cobra.Command {
	var o run.Options
	cmd := &cobra.Command{
		Use:   "exec LEASE -- CMD [ARG...]",
		Short: "Run a command with a live lease's desktop and variables",
		Example: `  lease=$(offstage run --detach --wm -- xterm)
  offstage exec $lease -- xdotool search --sync --onlyvisible --class xterm windowactivate --sync type hello`,
		Annotations:           wrapper,
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if len(args) < 2 {
				return errors.New("give a lease and a command, as in: offstage exec 7 -- xdpyinfo")
			}
			if o.Lease, err = parseLease(args[0]); err != nil {
				return err
			}
			// Flags may follow the lease, up to the command.
			if err := cmd.Flags().Parse(args[1:]); err != nil {
				return err
			}
			if o.Command = cmd.Flags().Args(); len(o.Command) == 0 {
				return errors.New("give a command to run after the lease")
			}
			return a.run(cmd, o)
		},
	}
	cmd.Flags().SetInterspersed(false)
	cmd.Flags().DurationVar(&o.Timeout, "timeout", 0, "end the command after `TIME`, such as 5m")
	return cmd
}

func (a *app) run(cmd *cobra.Command, o run.Options) error {
	broker, err := a.broker(cmd)
	if err != nil {
		return err
	}
	o.Pipe, o.URL, o.Token = broker.Pipe, broker.URL, broker.Token
	status, err := run.Run(cmd.Context(), o)
	a.status = &status
	return err
}
