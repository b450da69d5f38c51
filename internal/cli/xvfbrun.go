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
	"github.com/offstage-dev/offstage/internal/hint"
	"github.com/offstage-dev/offstage/internal/home"
	"github.com/offstage-dev/offstage/internal/run"
	"github.com/offstage-dev/offstage/internal/text"
	"github.com/offstage-dev/offstage/protocol"
)

// xvfbRun is the command's name, and the name under which the whole program is that command.
const xvfbRun = "xvfb-run"

const (
	exitNoXauth = 3
	usualNumber = "99"
	// lowestPooled is the pool's first display number, and mostNumber the last that has a TCP port.
	lowestPooled, mostNumber = 2000, 65535 - 6000
)

// xvfbFlags are the flags of Debian's, Ubuntu's and Fedora's scripts.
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
asks for more than a size; then it gets an X server of its own.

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

// unabbreviate lets a long flag be cut short while it stays unambiguous, as getopt does.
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
	if len(command) == 0 {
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
	// xvfb-run leaves the session bus alone, and CI jobs start one around it.
	o := run.Options{Pipe: pipe, Command: command, HostBus: true}
	o.Request = protocol.LeaseRequest{Tag: text.Clip(strings.Join(command, " "), 60), AnySlot: true, Wait: true}
	if err := f.settle(&o); err != nil {
		return exitFailed, err
	}
	log, err := run.OpenLog(f.errorFile)
	if err != nil {
		return exitFailed, fmt.Errorf("--error-file: %w", err)
	}
	status, err := run.Run(cmd.Context(), o)
	if err == nil || status != run.StatusFailed {
		return status, err
	}
	if o.Server == nil && log != os.Stderr { // a pooled server's last words come this way
		fmt.Fprintln(log, text.Safe(err.Error()))
	}
	return exitFailed, err
}

// settle chooses between a pooled desktop and a server of the command's own.
func (f *xvfbFlags) settle(o *run.Options) error {
	number, err := strconv.Atoi(cmp.Or(f.number, usualNumber))
	if err != nil || number < 0 || number > mostNumber {
		return fmt.Errorf("--server-num %.40q: it must be a whole number from 0 to %d", f.number, mostNumber)
	}
	if f.protocol != "." && f.protocol != "MIT-MAGIC-COOKIE-1" {
		return fmt.Errorf("--xauth-protocol %.40q is not supported: the one protocol is MIT-MAGIC-COOKIE-1", f.protocol)
	}
	s := run.Server{Args: strings.Fields(f.args), Number: number, Exact: f.number != "" && !f.auto, LogFile: f.errorFile}
	if f.listen {
		s.Args = append(s.Args, "-listen", "tcp")
	}
	if screen, ok := pooledScreen(s.Args); ok && !s.Exact && number <= lowestPooled && f.authFile == "" {
		o.Request.Screen = screen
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

// pooled matches one server argument that a pooled desktop satisfies: its size, or what is true of it anyway.
var pooled = text.Pattern(`^(?:-screen 0 ([1-9][0-9]{0,3}x[1-9][0-9]{0,3}(?:x(?:8|15|16|24|30))?)|` +
	`-nolisten tcp|-noreset|\+render|\+extension (?:GLX|RANDR|RENDER|XTEST)) `)

// pooledScreen says whether a pooled desktop will do, and of what size.
func pooledScreen(args []string) (screen string, ok bool) {
	for rest := strings.Join(append(args, ""), " "); rest != ""; {
		match := pooled().FindStringSubmatch(rest)
		if match == nil {
			return "", false
		}
		screen, rest = cmp.Or(match[1], screen), rest[len(match[0]):]
	}
	return screen, true
}

// configuredXvfb is the X server that the user's settings name. Faults in them are the broker's to report.
func configuredXvfb(pipe string) string {
	paths, _ := home.Locate(pipe)
	given, _ := config.WithVariables(config.Values{})
	settings, _ := config.Load(paths, given)
	return settings.XvfbPath
}
