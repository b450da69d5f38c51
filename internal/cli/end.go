package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/offstage-dev/offstage/client"
	"github.com/offstage-dev/offstage/protocol"
)

func (a *app) endCommand() *cobra.Command {
	var r protocol.EndRequest
	cmd := &cobra.Command{
		Use:   "end {LEASE | --slot N | --browser ID | --idle}",
		Short: "Take back a lease, clear a dirty desktop, or stop browsers",
		Long: `End takes something back, and returns when that is done. Ending a lease ends the
commands that offstage run and exec started under it, and no other program.`,
		DisableFlagsInUseLine: true,
		Args: func(_ *cobra.Command, args []string) (err error) {
			targets := len(args)
			for _, given := range []bool{r.Slot != 0, r.Surface != "", r.Idle} {
				if given {
					targets++
				}
			}
			if targets != 1 {
				return errors.New("give exactly one of a lease, --slot, --browser and --idle")
			}
			if len(args) == 1 {
				err = checkLease(args[0])
			}
			return err
		},
		RunE: a.connected(func(cmd *cobra.Command, c *client.Client, args []string) (err error) {
			if len(args) == 1 {
				if r.Lease, err = findLease(cmd.Context(), c, args[0]); err != nil {
					return err
				}
			}
			return c.Call(cmd.Context(), "end", r, nil)
		}),
	}
	cmd.Flags().IntVar(&r.Slot, "slot", 0, "clear the windows off the dirty desktop of slot `N`")
	cmd.Flags().StringVar(&r.Surface, "browser", "", "stop the browser `ID`, even if it is leased or retained")
	cmd.Flags().StringVar(&r.Surface, "surface", "", "another name for --browser `ID`")
	cmd.Flags().BoolVar(&r.Idle, "idle", false, "stop the idle browsers that are not retained")
	return cmd
}
