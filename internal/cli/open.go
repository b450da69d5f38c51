package cli

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/offstage-dev/offstage/internal/run"
)

func (a *app) openCommand() *cobra.Command {
	var (
		f    runFlags
		idle time.Duration
	)
	cmd := &cobra.Command{
		Use:   "open --name NAME [flags]",
		Short: "Take a named lease that has no command, to use with exec and input",
		Long: `Open takes a lease and prints its id. The lease lasts until offstage end, or until
no command or viewer has touched it for --idle-timeout. What offstage exec starts
in it lives until then. If NAME is already open with the same flags, open succeeds.`,
		Example: `  offstage open --name work --wm
  offstage exec --detach work -- xterm
  offstage screenshot work -o screen.png`,
		DisableFlagsInUseLine: true,
		Args: func(cmd *cobra.Command, args []string) error {
			switch {
			case len(args) > 0:
				return errors.New("open takes no command; give --name NAME, and then run one with offstage exec")
			case f.Request.Name == "":
				return errors.New("give the lease a name, as in: offstage open --name work")
			case idle < time.Millisecond:
				return errors.New("--idle-timeout must be more than 0")
			}
			f.Request.Open, f.Request.IdleMS, f.Request.Log = true, idle.Milliseconds(), true
			return f.resolveLease(cmd.Flags().Changed)
		},
		RunE: a.work(func(cmd *cobra.Command, _ []string) error {
			f.Pipe = a.pipe
			lease, err := run.Open(cmd.Context(), f.Options)
			if err == nil {
				fmt.Println(lease)
			}
			return err
		}),
	}
	f.registerLease(cmd.Flags())
	cmd.Flags().DurationVar(&idle, "idle-timeout", time.Hour, "end the lease when nothing has touched it for `TIME`")
	return cmd
}
