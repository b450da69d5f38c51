// Package cli is offstage's command line. It is on every launch's path, so it
// links nothing heavy: no HTTP, no database.
package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/offstage-dev/offstage/client"
	"github.com/offstage-dev/offstage/internal/run"
	"github.com/offstage-dev/offstage/internal/text"
	"github.com/offstage-dev/offstage/internal/version"
)

const (
	exitFailed = 1
	exitUsage  = 2
)

// app is what the commands share.
type app struct {
	pipe, url, tokenFile string
	// status is what to exit with once a command has begun its work. Until then it is nil, and an error is one of usage.
	status *int
}

// wrapper marks a command whose exit status is another program's, so that its own failures are all 125.
var wrapper = map[string]string{"wrapper": "true"}

// Main runs a command line, and returns the status to exit with.
func Main(commandLine []string) int {
	args := commandLine[1:]
	if filepath.Base(commandLine[0]) == xvfbRun {
		args = append([]string{xvfbRun}, args...)
	}
	cobra.MousetrapHelpText = "" // or it would list every process on Windows, and refuse to run from a shortcut
	a := &app{}
	root := a.root()
	root.SetArgs(args)
	cmd, err := root.ExecuteC()
	if err != nil {
		fmt.Fprintln(os.Stderr, "offstage:", text.Safe(err.Error()))
	}
	switch {
	case a.status != nil:
		return *a.status
	case err == nil:
		return 0
	}
	fmt.Fprintf(os.Stderr, "See '%s --help'.\n", cmd.CommandPath())
	if cmd.Annotations["wrapper"] != "" {
		return run.StatusFailed
	}
	return exitUsage
}

// Root returns the tree of commands, for making manuals from.
func Root() *cobra.Command { return (&app{}).root() }

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "offstage",
		Short: "Run programs out of your sight and out of each other's way",
		Long: `offstage lends private desktops, ports and warm browsers to commands, and takes
each back when the processes using it end. It starts its broker when it needs one.`,
		Example: `  offstage run --port PORT -- npm test
  offstage run --profile work -- node scrape.js`,
		Version:            version.String(),
		SilenceErrors:      true,
		SilenceUsage:       true,
		DisableSuggestions: true,
	}
	root.SetVersionTemplate("offstage {{.Version}}\n")
	root.PersistentFlags().StringVar(&a.pipe, "pipe", "", "the broker's socket or pipe, by `NAME` or full path")
	root.AddCommand(
		a.alsoRemote(a.runCommand()),
		a.execCommand(),
		a.xvfbRunCommand(),
		a.alsoRemote(a.psCommand()),
		a.alsoRemote(a.eventsCommand()),
		a.alsoRemote(a.endCommand()),
		a.profileCommand(),
		a.alsoRemote(a.screenshotCommand()),
		a.alsoRemote(a.uiCommand()),
		a.envCommand(),
		a.stopCommand(),
		a.restartCommand(),
		a.doctorCommand(),
		versionCommand(),
	)
	return root
}

// work marks the point past which a failure is no mistake in the command line.
func (a *app) work(do func(*cobra.Command, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		err := do(cmd, args)
		if a.status = new(0); err != nil {
			*a.status = exitFailed
		}
		return err
	}
}

// connected is work that needs the broker.
func (a *app) connected(do func(*cobra.Command, *client.Client, []string) error) func(*cobra.Command, []string) error {
	return a.work(func(cmd *cobra.Command, args []string) error {
		broker, err := a.broker(cmd)
		if err != nil {
			return err
		}
		c, err := client.Connect(cmd.Context(), broker)
		if err != nil {
			return err
		}
		defer c.Close()
		return do(cmd, c, args)
	})
}

func parseLease(arg string) (int64, error) {
	id, err := strconv.ParseInt(arg, 10, 64)
	if err != nil || id < 1 {
		return 0, errors.New(strconv.Quote(text.Clip(arg, 40)) + " is not a lease's number; offstage ps lists them")
	}
	return id, nil
}

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		Run:   func(*cobra.Command, []string) { fmt.Println("offstage", version.String()) },
	}
}
