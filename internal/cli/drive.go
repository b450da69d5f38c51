package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/offstage-dev/offstage/client"
	"github.com/offstage-dev/offstage/internal/desktop/drive"
	"github.com/offstage-dev/offstage/protocol"
)

// maxTextBytes limits the text that is read from standard input.
const maxTextBytes = 256 << 20

// driveCommands returns the commands that operate a lease's desktop.
func (a *app) driveCommands() []*cobra.Command {
	return []*cobra.Command{a.inputCommand(), a.windowsCommand(), a.clipboardCommand(), a.holderCommand(), a.mcpCommand()}
}

// driving is like connected, for a command whose first argument is the lease whose desktop it operates.
func (a *app) driving(use drive.Use, do func(context.Context, drive.Desktop, protocol.Grant) error) func(*cobra.Command, []string) error {
	return a.connected(func(cmd *cobra.Command, c *client.Client, args []string) error {
		grant, err := attach(cmd.Context(), c, args[0])
		if err != nil {
			return err
		}
		desktop, err := drive.Of(grant, use)
		if err != nil {
			return err
		}
		// Dying at once would leave keys and buttons pressed.
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
		defer stop()
		return do(ctx, desktop, grant)
	})
}

// textFrom returns the one argument, or standard input if there is none. Other users can read a command's arguments.
func textFrom(args []string) (string, error) {
	switch {
	case len(args) > 1:
		return "", errors.New("give the text as one argument, in quotes, or on standard input")
	case len(args) == 1:
		return args[0], nil
	}
	text, err := io.ReadAll(io.LimitReader(os.Stdin, maxTextBytes+1))
	if len(text) > maxTextBytes {
		return "", fmt.Errorf("the text is over %d MB; give the program a file instead", maxTextBytes>>20)
	}
	return string(text), err
}
