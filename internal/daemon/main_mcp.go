package daemon

import (
	"context"
	"os"
	"os/signal"
	"strconv"
	"syscall"

	"github.com/offstage-dev/offstage/client"
	"github.com/offstage-dev/offstage/internal/mcp"
)

// mcpCommand is how "offstage mcp" starts this program, which has the libraries that it must not link itself. The
// arguments are the path of offstage, the broker's pipe, the screen's size and resolution, and the
// desktop's kind and scale.
const mcpCommand = "__mcp"

func serveMCP(args []string) int {
	if len(args) != 6 {
		printStderr("offstage and offstaged are of different versions; install both binaries together")
		return exitUsage
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	endWithLauncher(stop)
	broker := client.Options{Pipe: args[1], Name: "offstage mcp", Warnings: os.Stderr}
	options := mcp.Options{Offstage: args[0], Broker: broker, Screen: args[2], DesktopKind: args[4]}
	options.DPI, _ = strconv.Atoi(args[3])
	options.Scale, _ = strconv.ParseFloat(args[5], 64)
	if err := mcp.Serve(ctx, options); err != nil {
		printStderr(err.Error())
		return exitFailed
	}
	return 0
}
