package cli

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"github.com/spf13/cobra"

	"github.com/offstage-dev/offstage/client"
	"github.com/offstage-dev/offstage/internal/doctor"
	"github.com/offstage-dev/offstage/internal/home"
	"github.com/offstage-dev/offstage/internal/proc"
)

func (a *app) stopCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "stop",
		Short: "End every lease, close the browsers and stop the broker",
		Args:  cobra.NoArgs,
		RunE: a.work(func(cmd *cobra.Command, _ []string) error {
			paths, err := home.Locate(a.pipe)
			if err != nil {
				return err
			}
			// What a crashed broker left running takes a broker to end.
			_, cleanStop := os.Stat(paths.Resume())
			c, err := client.Connect(cmd.Context(), client.Options{Pipe: paths.Pipe, Name: cmd.CommandPath(), NoStart: cleanStop != nil})
			if errors.Is(err, client.ErrNoBroker) {
				fmt.Fprintln(os.Stderr, "offstage: no broker is running")
				return nil
			} else if err != nil {
				return err
			}
			defer c.Close()
			broker, unseen := proc.Open(c.Hello().PID)
			if err := c.Call(cmd.Context(), "stop", nil, nil); err != nil {
				return err
			}
			<-c.Lost()
			if unseen == nil && c.Hello().Client == os.Getpid() { // else its pids are not ours, as in a container
				return broker.Wait()
			}
			return nil
		}),
	}
}

func (a *app) restartCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "restart",
		Short: "Replace the broker, leaving commands, desktops and browsers running",
		Long: `Restart replaces the broker with the installed one, which reads config.toml and
your OFFSTAGE_ variables afresh. Every lease that a process or a TTL holds is kept.`,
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
			var said strings.Builder
			restart := exec.CommandContext(cmd.Context(), exe, "restart", "--pipe", paths.Pipe)
			restart.Stdout, restart.Stderr = os.Stdout, &said
			if err := restart.Run(); err != nil && said.Len() > 0 {
				return errors.New(strings.TrimPrefix(strings.TrimSpace(said.String()), "offstaged: "))
			} else if err != nil {
				return err
			}
			fmt.Fprint(os.Stderr, said.String())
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
