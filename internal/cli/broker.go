package cli

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"github.com/spf13/cobra"

	"github.com/offstage-dev/offstage/client"
	"github.com/offstage-dev/offstage/internal/cli/doctor"
	"github.com/offstage-dev/offstage/internal/cli/shutdown"
	"github.com/offstage-dev/offstage/internal/shim"
	"github.com/offstage-dev/offstage/internal/system/home"
	"github.com/offstage-dev/offstage/internal/util/text"
)

func (a *app) stopCommand() *cobra.Command {
	var force bool
	cmd := &cobra.Command{
		Use:   "stop",
		Short: "End every lease, close the browsers and stop the broker",
		Args:  cobra.NoArgs,
		RunE: a.work(func(cmd *cobra.Command, _ []string) error {
			paths, err := home.Locate(a.pipe)
			if err != nil {
				return err
			}
			// Only a broker can end the processes that a crash or an earlier stop left running, so start one
			// if there may be any.
			_, cleanStop := os.Stat(paths.Resume())
			say := func(sentence string) { fmt.Fprintln(os.Stderr, "offstage:", text.Safe(sentence)) }
			_, err = shutdown.Stop(cmd.Context(), shutdown.Request{
				Broker: client.Options{Pipe: paths.Pipe, Name: cmd.CommandPath(), NoStart: cleanStop != nil && !shim.AnyLeft(paths)},
				Force:  force, AwaitExit: true, Say: say,
			})
			if errors.Is(err, client.ErrNoBroker) {
				say("no broker is running")
				return nil
			}
			return err
		}),
	}
	cmd.Flags().BoolVar(&force, "force", false, "also disconnect the programs on dirty desktops, and kill a broker that is frozen")
	return cmd
}

func (a *app) restartCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "restart",
		Short: "Replace the broker, leaving commands, desktops and browsers running",
		Long: `Restart replaces the broker with the installed one, which reads config.toml and
your OFFSTAGE_ variables afresh. Every lease that a process or a TTL holds is kept.
Your other variables, such as TZ and PATH, do not change the broker.`,
		Args: cobra.NoArgs,
		RunE: a.work(func(cmd *cobra.Command, _ []string) error {
			paths, err := home.Locate(a.pipe)
			if err != nil {
				return err
			}
			exe, err := client.FindBroker()
			if err != nil {
				return err
			}
			var stderr strings.Builder
			restart := exec.CommandContext(cmd.Context(), exe, "restart", "--pipe", paths.Pipe)
			restart.Env = append(os.Environ(), home.AutostartVariable+"=1") // so that the broker inherits only our settings, not our other variables
			restart.Stdout, restart.Stderr = os.Stdout, &stderr
			if err := restart.Run(); err != nil && stderr.Len() > 0 {
				return errors.New(strings.TrimPrefix(strings.TrimSpace(stderr.String()), "offstaged: "))
			} else if err != nil {
				return err
			}
			fmt.Fprint(os.Stderr, stderr.String())
			return nil
		}),
	}
}

func (a *app) doctorCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Check this machine, and say how to install what is missing",
		Args:  cobra.NoArgs,
		RunE: a.work(func(cmd *cobra.Command, _ []string) error {
			return doctor.Examine(cmd.Context(), os.Stdout, a.pipe)
		}),
	}
}
