package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/offstage-dev/offstage/client"
	"github.com/offstage-dev/offstage/internal/run"
	"github.com/offstage-dev/offstage/protocol"
)

func (a *app) profileCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "profile {ls | rm | login | save}",
		Short: "Manage the profiles that keep browsers' logins",
		Args:  cobra.NoArgs,
		RunE:  func(*cobra.Command, []string) error { return errors.New("give one of ls, rm, login and save") },
	}
	login := &cobra.Command{
		Use:   "login NAME [URL]",
		Short: "Open a profile on your own screen, to log in by hand",
		Long:  `Login opens the profile's browser on your own screen, and returns when you close it.`,
		Args:  cobra.MatchAll(cobra.RangeArgs(1, 2), profileNames),
		RunE:  a.connected(a.login),
	}
	login.Flags().Bool("firefox", false, "make a new profile for Firefox instead of Chromium")
	cmd.AddCommand(a.profileListCommand(), a.profileRemoveCommand(), login, a.profileSaveCommand())
	return cmd
}

func profileNames(_ *cobra.Command, names []string) error {
	for _, name := range names {
		if name == "" {
			return errors.New("a profile needs a name")
		}
		if !utf8.ValidString(name) { // JSON encoding would turn different invalid names into the same name
			return fmt.Errorf("the profile's name %q is not UTF-8", name)
		}
	}
	return nil
}

func (a *app) profileListCommand() *cobra.Command {
	var asJSON bool
	var user string
	cmd := &cobra.Command{
		Use:   "ls",
		Short: "List the profiles",
		Args:  cobra.NoArgs,
		RunE: a.connected(func(cmd *cobra.Command, c *client.Client, _ []string) error {
			var reply struct{ Profiles []protocol.Profile }
			if err := callForUser(cmd, c, "profiles", map[string]string{"user": user}, &reply); err != nil {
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
			mixed := slices.ContainsFunc(reply.Profiles, func(p protocol.Profile) bool { return p.Engine != "" })
			if mixed {
				t[0] = append(t[0], "ENGINE")
			}
			for _, p := range reply.Profiles {
				row := []any{p.Name, profileState(user, p.Name, status), p.LastUsed, p.Path, cmp.Or(p.Engine, protocol.Chromium)}
				t.add(row[:len(t[0])]...)
			}
			fmt.Print(cmp.Or(t.String(), "There are no profiles. Make one with: offstage profile login NAME\n"))
			return nil
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print them as JSON")
	cmd.Flags().StringVar(&user, "user", "", "list the profiles of the named user `NAME`")
	return cmd
}

func profileState(user, name string, status protocol.Status) string {
	for _, l := range status.BrowserLeases {
		if l.User == user && l.Profile == name && !l.Parked {
			return fmt.Sprint("lease ", l.Lease)
		}
	}
	for _, s := range status.Surfaces {
		if s.User != user || s.Profile != name {
			continue
		} else if s.Retained {
			return "retained"
		}
		return strings.Replace(s.State, protocol.SurfaceReady, "warm", 1)
	}
	return "stopped"
}

// callForUser sends a request that may name a user. An older broker would ignore the name, and act on its owner's profiles.
func callForUser(cmd *cobra.Command, c *client.Client, op string, request map[string]string, reply any) error {
	if request["user"] != "" {
		if err := c.Call(cmd.Context(), "tokens", nil, nil); err != nil {
			return err
		}
	} else if cmd.Flags().Changed("user") {
		return errors.New("--user is empty")
	}
	return c.Call(cmd.Context(), op, request, reply)
}

func (a *app) profileRemoveCommand() *cobra.Command {
	var user string
	cmd := &cobra.Command{
		Use:   "rm NAME...",
		Short: "Erase profiles and their logins, unless they are in use",
		Args:  cobra.MatchAll(cobra.MinimumNArgs(1), profileNames),
		RunE: a.connected(func(cmd *cobra.Command, c *client.Client, names []string) error {
			return removeProfiles(cmd, c, user, names)
		}),
	}
	cmd.Flags().StringVar(&user, "user", "", "erase the profiles of the named user `NAME`")
	return cmd
}

func removeProfiles(cmd *cobra.Command, c *client.Client, user string, names []string) error {
	for _, name := range names {
		var reply struct{ Removed bool }
		if err := callForUser(cmd, c, "profile-rm", map[string]string{"user": user, "profile": name}, &reply); err != nil {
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
	request := map[string]string{"profile": args[0]}
	if firefox, _ := cmd.Flags().GetBool("firefox"); firefox {
		if request["engine"] = protocol.Firefox; !slices.Contains(c.Hello().Features, "firefox") {
			return errors.New("the running broker has no Firefox; if it is older than this program, run `offstage restart`")
		}
	}
	if err := c.Call(cmd.Context(), "profile-login", request, &reply); err != nil {
		return err
	}
	fmt.Fprintln(os.Stderr, "offstage: log in, then close the browser")
	// The "--" prevents the browser from treating the URL as a flag.
	command := append(append(reply.Command, "--"), args[1:]...)
	status, err := run.Run(cmd.Context(), run.Options{Pipe: a.pipe, Lease: fmt.Sprint(reply.Lease), Command: command, Chromium: true})
	if err == nil && status != 0 {
		err = fmt.Errorf("the browser exited with status %d", status)
	}
	_ = c.Release(cmd.Context(), reply.Lease)
	return err
}
