package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/offstage-dev/offstage/internal/desktop/drive"
	"github.com/offstage-dev/offstage/internal/run"
	"github.com/offstage-dev/offstage/internal/util/text"
	"github.com/offstage-dev/offstage/protocol"
)

type windowsFlags struct {
	pattern             string
	asJSON, wait, focus bool
	timeout             time.Duration
}

func (a *app) windowsCommand() *cobra.Command {
	var f windowsFlags
	cmd := &cobra.Command{
		Use:   "windows LEASE [WINDOW]",
		Short: "List the windows on a lease's desktop, wait for one or focus it",
		Long: `Windows lists the main windows and dialogs on a lease's desktop, the topmost
first. WINDOW narrows the list: it is an id, or a part of a title or class.

It exits with 1 if WINDOW matches nothing, or 124 if --wait runs out of time.`,
		Example: `  offstage windows 7
  offstage windows 7 'Save As' --wait --focus`,
		Args: func(cmd *cobra.Command, args []string) error {
			switch {
			case len(args) == 0 || len(args) > 2:
				return errors.New("give a lease, and at most one window, as in: offstage windows 7 'Save As'")
			case cmd.Flags().Changed("timeout") && (!f.wait || f.timeout < 0):
				return errors.New("--timeout needs --wait, and cannot be negative")
			case len(args) == 2:
				f.pattern = args[1]
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			err := a.driving(drive.Windows, f.run)(cmd, args)
			if errors.Is(err, protocol.WaitTimeout) {
				*a.status = run.StatusTimeout
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&f.asJSON, "json", false, "print JSON")
	cmd.Flags().BoolVar(&f.wait, "wait", false, "wait until there is such a window")
	cmd.Flags().DurationVar(&f.timeout, "timeout", 30*time.Second, "give up waiting after `TIME`")
	cmd.Flags().BoolVar(&f.focus, "focus", false, "raise the topmost such window, and give it the keyboard")
	return cmd
}

func (f *windowsFlags) run(ctx context.Context, d drive.Desktop, _ protocol.Grant) error {
	var limit time.Duration
	if f.wait {
		limit = f.timeout
	}
	windows, err := drive.AwaitWindows(ctx, d, limit, func(all []drive.Window) []drive.Window { return drive.Matching(all, f.pattern) })
	if err != nil {
		return err
	}
	wanted := "window"
	if f.pattern != "" {
		wanted = fmt.Sprintf("window that matches %.80q", f.pattern)
	}
	switch {
	case len(windows) == 0 && f.wait:
		return protocol.Errorf(protocol.WaitTimeout, "no %s appeared in %s; a screenshot shows what is there", wanted, limit)
	case len(windows) == 0 && (f.focus || f.pattern != ""):
		return fmt.Errorf("there is no %s; --wait waits for one", wanted)
	case f.focus:
		if err := d.Focus(ctx, windows[0]); err != nil {
			return err
		}
		windows = windows[:1]
		windows[0].Focused, windows[0].Minimized = true, false
	}
	if f.asJSON {
		return json.NewEncoder(os.Stdout).Encode(windows)
	}
	return printWindows(windows)
}

func printWindows(windows []drive.Window) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ID\tPID\tAT\tSIZE\tSTATE\tCLASS\tTITLE")
	for _, w := range windows {
		state := "-"
		if w.Focused {
			state = "focused"
		} else if w.Minimized {
			state = "minimized"
		}
		fmt.Fprintf(table, "%d\t%d\t%d,%d\t%dx%d\t%s\t%s\t%s\n", w.ID, w.PID, w.X, w.Y, w.Width, w.Height, state,
			text.Safe(text.Clip(w.Class, 40)), text.Safe(text.Clip(w.Title, 200)))
	}
	return table.Flush()
}
