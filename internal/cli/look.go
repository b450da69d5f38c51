package cli

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/offstage-dev/offstage/client"
	"github.com/offstage-dev/offstage/internal/run"
	"github.com/offstage-dev/offstage/internal/util/files"
)

func (a *app) screenshotCommand() *cobra.Command {
	var (
		file    string
		desktop bool
	)
	cmd := &cobra.Command{
		Use:   "screenshot LEASE -o FILE",
		Short: "Save a picture of a lease's browser or desktop",
		Long: `Screenshot saves a PNG of the front tab of the lease's browser if it has one, or
else of its desktop. The lease's holder notices nothing.`,
		DisableFlagsInUseLine: true,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 || file == "" {
				return errors.New("give a lease and a file, as in: offstage screenshot 7 -o screen.png")
			}
			return checkLease(args[0])
		},
		RunE: a.connected(func(cmd *cobra.Command, c *client.Client, args []string) error {
			lease, err := findLease(cmd.Context(), c, args[0])
			if err != nil {
				return err
			}
			png, err := run.Screenshot(cmd.Context(), c, lease, desktop)
			if err != nil {
				return err
			}
			if file == "-" {
				_, err = os.Stdout.Write(png)
				return err
			}
			return files.Write(file, png)
		}),
	}
	cmd.Flags().StringVarP(&file, "output", "o", "", "the PNG `FILE` to write, or - for standard output")
	cmd.Flags().BoolVar(&desktop, "desktop", false, "take the desktop of a lease that also has a browser")
	return cmd
}

func (a *app) uiCommand() *cobra.Command {
	var onlyPrint bool
	cmd := &cobra.Command{
		Use:   "ui",
		Short: "Open a live page of the desktops and browsers, to watch or take over",
		Long: `Ui opens the broker's page in your browser ($BROWSER, if that is set).

Whoever has the link that --print prints can see and use every desktop and browser.`,
		Args: cobra.NoArgs,
		RunE: a.connected(func(cmd *cobra.Command, c *client.Client, _ []string) error {
			var link struct{ URL string }
			if err := c.Call(cmd.Context(), "ui", map[string]bool{"once": !onlyPrint}, &link); err != nil {
				return err
			}
			if onlyPrint {
				fmt.Println(link.URL)
				return nil
			}
			if err := openLink(link.URL); err != nil {
				return fmt.Errorf("cannot open a browser: %w; offstage ui --print prints a link to open yourself", err)
			}
			return nil
		}),
	}
	cmd.Flags().BoolVar(&onlyPrint, "print", false, "print a link that signs in, and open nothing")
	return cmd
}
