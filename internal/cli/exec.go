package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/offstage-dev/offstage/internal/run"
)

func (a *app) execCommand() *cobra.Command {
	var o run.Options
	var ready readyFlags
	cmd := &cobra.Command{
		Use:   "exec LEASE [flags] -- CMD [ARG...]",
		Short: "Run a command with a live lease's desktop and variables",
		Long: `Exec runs CMD in a lease. In a lease from offstage open, what CMD starts lives until
the lease ends. In any other lease, it ends with CMD.`,
		Example: `  offstage open --name work --wm
  offstage exec work --detach -- xterm`,
		Annotations:           wrapper,
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) < 2 {
				return errors.New("give a lease and a command, as in: offstage exec 7 -- xdpyinfo")
			}
			o.Lease = args[0]
			if err := checkLease(o.Lease); err != nil {
				return err
			}
			// Flags may follow the lease, up to the command.
			if err := cmd.Flags().Parse(args[1:]); err != nil {
				return err
			}
			if o.Command = cmd.Flags().Args(); len(o.Command) == 0 {
				return errors.New("give a command to run after the lease")
			}
			if err := ready.addTo(&o, cmd.Flags().Changed); err != nil {
				return err
			}
			return a.run(cmd, o)
		},
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.BoolVar(&o.Detach, "detach", false, "return once the command has started; offstage logs prints its output")
	ready.register(flags)
	flags.BoolVar(&o.Expand, "expand", false, expandUsage)
	flags.DurationVar(&o.Timeout, "timeout", 0, "end the command after `TIME`, such as 5m")
	flags.BoolVar(&o.KeepDaemons, "keep-daemons", false, keepDaemonsUsage)
	return cmd
}
