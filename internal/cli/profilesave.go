package cli

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/offstage-dev/offstage/client"
)

func (a *app) profileSaveCommand() *cobra.Command {
	var (
		from    string
		replace bool
	)
	cmd := &cobra.Command{
		Use:   "save NAME --from LEASE [--replace]",
		Short: "Keep the logins of a lease's browser as a profile",
		Long: `Save makes a profile from the cookies and storage of a lease's browser, such as a
throwaway or a copy in which somebody has logged in. The lease carries on as it was.

If the profile exists, save asks before it replaces it. Without a terminal, give --replace.`,
		Example:               `  offstage profile save work --from 7`,
		DisableFlagsInUseLine: true,
		Args: cobra.MatchAll(cobra.ExactArgs(1), profileNames, func(*cobra.Command, []string) error {
			if from == "" {
				return errors.New("give the lease that has the login with --from; offstage ps lists the leases")
			}
			return checkLease(from)
		}),
		RunE: a.connected(func(cmd *cobra.Command, c *client.Client, args []string) error {
			id, err := findLease(cmd.Context(), c, from)
			if err != nil {
				return err
			}
			for name := args[0]; ; replace = true {
				var reply struct{ Saved bool }
				if err := c.Call(cmd.Context(), "profile-save", map[string]any{"profile": name, "lease": id, "replace": replace}, &reply); err != nil || reply.Saved {
					return err
				}
				if replace || !confirm(fmt.Sprintf("profile %q exists. Replace it, and lose its logins?", name)) {
					return fmt.Errorf("profile %q exists, and was not changed; give --replace, or another name", name)
				}
			}
		}),
	}
	cmd.Flags().StringVar(&from, "from", "", "the `LEASE` whose browser has the login, by number or name")
	cmd.Flags().BoolVar(&replace, "replace", false, "replace the profile if it exists, without asking")
	return cmd
}

// confirm asks a question, and reports whether the answer was yes. Unless standard input is a terminal, it asks nothing.
func confirm(question string) bool {
	input, err := os.Stdin.Stat()
	if null, _ := os.Stat(os.DevNull); err != nil || input.Mode()&os.ModeCharDevice == 0 || runtime.GOOS != "windows" && os.SameFile(input, null) {
		return false
	}
	fmt.Fprintf(os.Stderr, "offstage: %s [y/N] ", question)
	answer, _ := bufio.NewReader(os.Stdin).ReadString('\n')
	answer = strings.ToLower(strings.TrimSpace(answer))
	return answer == "y" || answer == "yes"
}
