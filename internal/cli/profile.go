package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/offstage-dev/offstage/client"
	"github.com/offstage-dev/offstage/internal/run"
	"github.com/offstage-dev/offstage/protocol"
)

func (a *app) profileCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "profile {ls | rm | login}",
		Short: "Manage the profiles that keep browsers' logins",
		Args:  cobra.NoArgs,
		RunE:  func(*cobra.Command, []string) error { return errors.New("give one of ls, rm and login") },
	}
	cmd.AddCommand(a.profileListCommand(), &cobra.Command{
		Use:   "rm NAME...",
		Short: "Erase profiles and their logins, unless they are in use",
		Args:  cobra.MatchAll(cobra.MinimumNArgs(1), profileNames),
		RunE:  a.connected(removeProfiles),
	}, &cobra.Command{
		Use:   "login NAME [URL]",
		Short: "Open a profile on your own screen, to log in by hand",
		Long: `Login opens the profile's browser on your own screen, and returns when you close it.
A login that lives only in session cookies ends with that browser: tick "remember me".`,
		Args: cobra.MatchAll(cobra.RangeArgs(1, 2), profileNames),
		RunE: a.connected(a.login),
	})
	return cmd
}

func profileNames(_ *cobra.Command, names []string) error {
	for _, name := range names {
		if name == "" {
			return errors.New("a profile needs a name")
		}
		if !utf8.ValidString(name) { // JSON would make one name of many such
			return fmt.Errorf("the profile's name %q is not UTF-8", name)
		}
	}
	return nil
}

func (a *app) profileListCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "ls",
		Short: "List the profiles",
		Args:  cobra.NoArgs,
		RunE: a.connected(func(cmd *cobra.Command, c *client.Client, _ []string) error {
			var reply struct{ Profiles []protocol.Profile }
			if err := c.Call(cmd.Context(), "profiles", nil, &reply); err != nil {
				return err
			}
			if asJSON {
				return json.NewEncoder(os.Stdout).Encode(reply.Profiles)
			}
			status, err := c.Status(cmd.Context())
			if err != nil {
				return err
			}
			t := table{{"PROFILE", "STATE", "LAST USED", "PATH"}}
			for _, p := range reply.Profiles {
				t.add(p.Name, profileState(p.Name, status), p.LastUsed, p.Path)
			}
			fmt.Print(cmp.Or(t.String(), "There are no profiles. Make one with: offstage profile login NAME\n"))
			return nil
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print them as JSON")
	return cmd
}

func profileState(name string, status protocol.Status) string {
	for _, l := range status.BrowserLeases {
		if l.Profile == name {
			return fmt.Sprint("lease ", l.Lease)
		}
	}
	for _, s := range status.Surfaces {
		if s.Profile == name && s.Retained {
			return "retained"
		} else if s.Profile == name {
			return strings.Replace(s.State, protocol.SurfaceReady, "warm", 1)
		}
	}
	return "stopped"
}

func removeProfiles(cmd *cobra.Command, c *client.Client, names []string) error {
	for _, name := range names {
		var reply struct{ Removed bool }
		if err := c.Call(cmd.Context(), "profile-rm", map[string]string{"profile": name}, &reply); err != nil {
			return err
		}
		if !reply.Removed {
			return fmt.Errorf("there is no profile %q; offstage profile ls lists them", name)
		}
	}
	return nil
}

func (a *app) login(cmd *cobra.Command, c *client.Client, args []string) error {
	if runtime.GOOS == "linux" && os.Getenv("DISPLAY")+os.Getenv("WAYLAND_DISPLAY") == "" {
		return errors.New("there is no screen to open it on, as neither DISPLAY nor WAYLAND_DISPLAY is set")
	}
	var reply struct {
		Lease   int64
		Command []string
	}
	if err := c.Call(cmd.Context(), "profile-login", map[string]string{"profile": args[0]}, &reply); err != nil {
		return err
	}
	fmt.Fprintln(os.Stderr, "offstage: log in, then close the browser")
	// After "--", a URL cannot pass for a flag.
	command := append(append(reply.Command, "--"), args[1:]...)
	status, err := run.Run(cmd.Context(), run.Options{Pipe: a.pipe, Lease: reply.Lease, Command: command, Chromium: true})
	if err == nil && status != 0 {
		err = fmt.Errorf("the browser exited with status %d", status)
	}
	_ = c.Release(cmd.Context(), reply.Lease)
	return err
}
