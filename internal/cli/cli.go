// Package cli implements the offstage command line. It runs on every launch, so it must not import heavy
// packages such as an HTTP stack or a database.
package cli

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/offstage-dev/offstage/client"
	"github.com/offstage-dev/offstage/internal/run"
	"github.com/offstage-dev/offstage/internal/util/text"
	"github.com/offstage-dev/offstage/internal/util/version"
)

const (
	exitFailed = 1
	exitUsage  = 2
)

// app holds the state that the commands share.
type app struct {
	pipe, url, tokenFile string
	// status is the exit status. It is nil until a command has begun its work, and an error before then is a
	// usage error.
	status *int
}

// wrapper annotates a command that exits with another program's status. Such a command reports all of its own
// failures as 125.
var wrapper = map[string]string{"wrapper": "true"}

// Main runs a command line, and returns the exit status.
func Main(commandLine []string) int {
	args := commandLine[1:]
	if filepath.Base(commandLine[0]) == xvfbRun {
		args = append([]string{xvfbRun}, args...)
	}
	cobra.MousetrapHelpText = "" // otherwise on Windows cobra lists every process, and refuses to run from a shortcut
	a := &app{}
	root := a.root(len(args) > 0 && args[0] == "run")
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

// Root returns the command tree, from which the manual pages are generated.
func Root() *cobra.Command { return (&app{}).root(false) }

// root builds the command tree. With onlyRun it leaves out the other commands, which would slow every launch.
func (a *app) root(onlyRun bool) *cobra.Command {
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
	root.SetFlagErrorFunc(explainValue)
	root.PersistentFlags().StringVar(&a.pipe, "pipe", "", "the broker's socket or pipe, by `NAME` or full path")
	if root.AddCommand(a.alsoRemote(a.runCommand())); onlyRun {
		root.CompletionOptions.DisableDefaultCmd = true
		return root
	}
	root.AddCommand(
		a.openCommand(),
		a.execCommand(),
		a.logsCommand(),
		a.askCommand(),
		a.answerCommand(),
		a.xvfbRunCommand(),
		a.alsoRemote(a.psCommand()),
		a.alsoRemote(a.eventsCommand()),
		a.alsoRemote(a.endCommand()),
		a.profileCommand(),
		a.tokenCommand(),
		a.alsoRemote(a.screenshotCommand()),
		a.alsoRemote(a.uiCommand()),
		a.envCommand(),
		a.stopCommand(),
		a.restartCommand(),
		a.doctorCommand(),
		versionCommand(),
	)
	root.AddCommand(a.driveCommands()...)
	return root
}

// work wraps a command's body, so that its errors are reported as failures rather than as usage errors.
func (a *app) work(do func(*cobra.Command, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		err := do(cmd, args)
		if a.status = new(0); err != nil {
			*a.status = exitFailed
		}
		return err
	}
}

// connected is like work, but also connects to the broker and passes the client to do.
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

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		Run:   func(*cobra.Command, []string) { fmt.Println("offstage", version.String()) },
	}
}
