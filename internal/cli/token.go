package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/offstage-dev/offstage/client"
	"github.com/offstage-dev/offstage/internal/util/text"
	"github.com/offstage-dev/offstage/protocol"
)

func (a *app) tokenCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "token {add | ls | rm}",
		Short: "Manage the named users of a broker that serves a team",
		Args:  cobra.NoArgs,
		RunE:  func(*cobra.Command, []string) error { return errors.New("give one of add, ls and rm") },
	}
	cmd.AddCommand(a.alsoRemote(a.tokenAddCommand()), a.alsoRemote(a.tokenListCommand()), a.alsoRemote(&cobra.Command{
		Use:   "rm NAME...",
		Short: "Remove users' tokens, and end their leases",
		Long: `Rm refuses each user's token from now on, ends their leases, and closes their connections.
Their profiles are kept for a later token with the same name. To erase one, use: offstage profile rm --user NAME`,
		Args: cobra.MinimumNArgs(1),
		RunE: a.connected(func(cmd *cobra.Command, c *client.Client, names []string) error {
			var failed []error // one wrong name must not leave the other tokens valid
			for _, name := range names {
				failed = append(failed, c.Call(cmd.Context(), "token-rm", map[string]string{"name": name}, nil))
			}
			return cmp.Or(failed...)
		}),
	}))
	return cmd
}

func (a *app) tokenAddCommand() *cobra.Command {
	var user protocol.User
	cmd := &cobra.Command{
		Use:   "add NAME",
		Short: "Add a user, and print their token",
		Long: `Add prints a new user's token. The broker keeps only its hash, so it cannot be shown again.
A user has their own profiles. Unless they are an admin, they get only browsers, and see only their own leases.`,
		Example: `  offstage token add ada --browsers 2`,
		Args: cobra.MatchAll(cobra.ExactArgs(1), func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("browsers") && user.Browsers < 1 {
				return errors.New("--browsers must be 1 or more; leave it out for no cap")
			}
			return nil
		}),
		RunE: a.connected(func(cmd *cobra.Command, c *client.Client, args []string) error {
			var reply struct{ Token, Warning string }
			request := map[string]any{"name": args[0], "admin": user.Admin, "browsers": user.Browsers}
			if err := c.Call(cmd.Context(), "token-add", request, &reply); err != nil {
				return err
			}
			if reply.Warning != "" {
				fmt.Fprintln(os.Stderr, "offstage: warning:", text.Safe(reply.Warning))
			}
			_, err := fmt.Println(text.Safe(reply.Token))
			return err
		}),
	}
	cmd.Flags().IntVar(&user.Browsers, "browsers", 0, "let the user have at most `N` browsers at once")
	cmd.Flags().BoolVar(&user.Admin, "admin", false, "let the user see and end every lease, lease desktops, and manage tokens")
	return cmd
}

func (a *app) tokenListCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "ls",
		Short: "List the named users",
		Args:  cobra.NoArgs,
		RunE: a.connected(func(cmd *cobra.Command, c *client.Client, _ []string) error {
			var reply struct{ Users []protocol.User }
			if err := c.Call(cmd.Context(), "tokens", nil, &reply); err != nil {
				return err
			}
			if asJSON {
				return json.NewEncoder(os.Stdout).Encode(reply.Users)
			}
			t := table{{"USER", "ROLE", "CAP", "LEASES", "ADDED"}}
			for _, u := range reply.Users {
				role := "member"
				if u.Admin {
					role = "admin"
				}
				t.add(u.Name, role, u.Browsers, fmt.Sprint(u.Leases), u.Added)
			}
			fmt.Print(cmp.Or(t.String(), "There are no named users. Add one with: offstage token add NAME\n"))
			return nil
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print them as JSON")
	return cmd
}
