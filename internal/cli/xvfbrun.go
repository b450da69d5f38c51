package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/offstage-dev/offstage/internal/config"
	"github.com/offstage-dev/offstage/internal/desktop/xvfb"
	"github.com/offstage-dev/offstage/internal/run"
	"github.com/offstage-dev/offstage/internal/system/hint"
	"github.com/offstage-dev/offstage/internal/system/home"
	"github.com/offstage-dev/offstage/internal/util/text"
	"github.com/offstage-dev/offstage/protocol"
)

// xvfbRun is the subcommand's name. If the program itself is invoked under this name, it runs that subcommand.
const xvfbRun = "xvfb-run"

const (
	exitNoXauth   = 3
	defaultNumber = "99"
)

// xvfbFlags holds the flags of the xvfb-run scripts in Debian, Ubuntu and Fedora.
type xvfbFlags struct {
	auto, listen                                bool
	number, args, protocol, authFile, errorFile string
}

func (a *app) xvfbRunCommand() *cobra.Command {
	var f xvfbFlags
	cmd := &cobra.Command{
		Use:   xvfbRun + " [flags] CMD [ARG...]",
		Short: "Run a command as xvfb-run would, on a desktop that is ready already",
		Long: `This takes xvfb-run's flags. So does offstage itself, when it is linked under
that name. CMD gets a desktop from the pool, unless -n, -f, -l or a server argument
asks for more than a size and a resolution; then it gets an X server of its own.
All that CMD starts ends with it, unless OFFSTAGE_KEEP_DAEMONS=1 is set.

It exits with CMD's status, 1 for a bad flag or a server that does not start, 2
if no command is given, 3 if -f needs xauth and it is missing, and 126 or 127 if
CMD cannot be run.`,
		Example: `  offstage xvfb-run -a npm test
  offstage xvfb-run -a -s "-screen 0 1920x1080x24 -dpi 192" ./screenshots.sh`,
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			status, err := f.run(cmd, a.pipe, args)
			a.status = &status
			return err
		},
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.BoolVarP(&f.auto, "auto-servernum", "a", false, "take any free display number from --server-num up")
	flags.BoolVarP(&f.auto, "auto-display", "d", false, "the same as -a")
	flags.StringVarP(&f.number, "server-num", "n", "", "use the display `NUM` (default: any that is free)")
	flags.StringVarP(&f.args, "server-args", "s", "", "`ARGS` for the X server (default \"-screen 0 1280x1024x24\")")
	flags.StringVarP(&f.errorFile, "error-file", "e", "", "add what the X server and xauth print to `FILE`")
	flags.StringVarP(&f.authFile, "auth-file", "f", "", "keep the cookie in `FILE` while CMD runs")
	flags.BoolVarP(&f.listen, "listen-tcp", "l", false, "have the X server listen on TCP")
	flags.StringVarP(&f.protocol, "xauth-protocol", "p", ".", "the cookie's `PROTO`, which must be MIT-MAGIC-COOKIE-1 or a dot")
	flags.StringP("wait", "w", "", "`DELAY` is ignored: CMD starts as soon as the server is ready")
	flags.SetNormalizeFunc(unabbreviate)
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		a.status = new(exitFailed)
		return fmt.Errorf("%w; see 'offstage xvfb-run --help'", err)
	})
	return cmd
}

// unabbreviate expands an unambiguous prefix of a long flag to the full name, as getopt does.
func unabbreviate(_ *pflag.FlagSet, name string) pflag.NormalizedName {
	matches := slices.DeleteFunc([]string{
		"auto-servernum", "server-num", "server-args", "error-file", "auth-file", "listen-tcp", "xauth-protocol", "wait", "help",
	}, func(full string) bool { return !strings.HasPrefix(full, name) })
	if len(matches) == 1 {
		name = matches[0]
	}
	return pflag.NormalizedName(name)
}

func (f *xvfbFlags) run(cmd *cobra.Command, pipe string, command []string) (int, error) {
	if strings.Join(command, " ") == "" { // the script treats an empty $CMD as no command
		return exitUsage, errors.New("need a command to run, as in: xvfb-run -a npm test")
	}
	if runtime.GOOS != "linux" {
		return exitFailed, errors.New("xvfb-run is for Linux; use offstage run")
	}
	if f.authFile != "" {
		if _, err := hint.Find("xauth"); err != nil {
			return exitNoXauth, fmt.Errorf("--auth-file: %w", err)
		}
	}
	keepDaemons, err := keepDaemonsFromEnvironment()
	if err != nil {
		return exitFailed, err
	}
	// The original xvfb-run does not change the session bus, and CI jobs rely on that by starting their own
	// bus around it.
	o := run.Options{Pipe: pipe, Command: command, HostBus: true, KeepDaemons: keepDaemons}
	o.Request = protocol.LeaseRequest{Tag: tagOf(command), AnySlot: true, Wait: true}
	dedicated := o
	if err := f.resolve(&o, true); err != nil {
		return exitFailed, err
	}
	log, err := xvfb.OpenLog(f.errorFile)
	if err != nil {
		return exitFailed, fmt.Errorf("--error-file: %w", err)
	}
	status, err := run.Run(cmd.Context(), o)
	if o.Request.DPI != 0 && errors.Is(err, protocol.Unsupported) { // the running broker is too old to set a resolution
		if o = dedicated; f.resolve(&o, false) == nil {
			status, err = run.Run(cmd.Context(), o)
		}
	}
	if err == nil || status != run.StatusFailed {
		return status, err
	}
	if o.Server == nil && log != os.Stderr { // the error includes the last output of a pooled server
		fmt.Fprintln(log, text.Safe(err.Error()))
	}
	return exitFailed, err
}

// resolve chooses between a pooled desktop and a dedicated X server for the command.
func (f *xvfbFlags) resolve(o *run.Options, mayUsePool bool) error {
	number, err := strconv.Atoi(cmp.Or(f.number, defaultNumber))
	if err != nil || number < 0 || number > xvfb.LastDisplay {
		return fmt.Errorf("--server-num %.40q: it must be a whole number from 0 to %d", f.number, xvfb.LastDisplay)
	}
	if f.protocol != "." && f.protocol != "MIT-MAGIC-COOKIE-1" {
		return fmt.Errorf("--xauth-protocol %.40q is not supported: the one protocol is MIT-MAGIC-COOKIE-1", f.protocol)
	}
	s := xvfb.DedicatedOptions{
		Args: strings.Fields(f.args), ListenTCP: f.listen, Number: number, Exact: f.number != "" && !f.auto,
		AuthFile: f.authFile, LogFile: f.errorFile,
	}
	if screen, dpi, ok := s.PooledScreen(); ok && mayUsePool {
		o.Request.Screen, o.Request.DPI = screen, dpi
		return nil
	}
	if f.authFile != "" {
		if s.AuthFile, err = filepath.Abs(f.authFile); err != nil {
			return err
		}
	}
	s.Program = configuredXvfb(o.Pipe)
	o.Server, o.Request.Desktop = &s, new(false)
	return nil
}

// configuredXvfb returns the X server named in the user's settings. It ignores errors in the settings, which
// the broker reports.
func configuredXvfb(pipe string) string {
	paths, _ := home.Locate(pipe)
	given, _ := config.WithVariables(config.Values{})
	settings, _ := config.Load(paths, given)
	return settings.XvfbPath
}
