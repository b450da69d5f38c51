package cli

import (
	"fmt"
	"os"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/offstage-dev/offstage/client"
	"github.com/offstage-dev/offstage/internal/system/home"
	"github.com/offstage-dev/offstage/protocol"
)

func (a *app) mcpCommand() *cobra.Command {
	var screen string
	var dpi int
	var wayland waylandFlags
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "Serve a private desktop to a coding agent, over MCP",
		Long: `Mcp is a Model Context Protocol server on standard input and output. Its tools are
launch, screenshot, windows, click, drag, scroll, key, type, clipboard, logs and
ask_human.

It takes a desktop at the first call that needs one. The desktop, and every
program on it, ends with the server.`,
		Example: `  {"mcpServers": {"desktop": {"command": "offstage", "args": ["mcp"]}}}`,
		Args:    cobra.NoArgs,
		RunE: a.work(func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("dpi") && dpi <= 0 {
				return errDPI
			}
			var request protocol.LeaseRequest
			if err := wayland.addTo(&request, false, cmd.Flags().Changed); err != nil {
				return err
			}
			paths, err := home.Locate(a.pipe)
			if err != nil {
				return err
			}
			self, err := os.Executable()
			if err != nil {
				return err
			}
			// The MCP library would slow every launch of this program, so offstaged has it.
			offstaged, err := client.FindBroker()
			if err != nil {
				return err
			}
			if err := become(offstaged, "__mcp", self, paths.Pipe, screen, strconv.Itoa(dpi), request.DesktopKind, fmt.Sprint(request.Scale)); err != nil {
				return fmt.Errorf("the MCP server, %s, failed: %w", offstaged, err)
			}
			return nil
		}),
	}
	cmd.Flags().StringVar(&screen, "screen", "1280x800", "the desktop's size, as `WxH`; larger screenshots are scaled down")
	cmd.Flags().IntVar(&dpi, "dpi", 0, dpiUsage)
	wayland.register(cmd.Flags())
	return cmd
}
