//go:build linux

package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func init() { register("click", click) }

// click times a click in a GTK form and the screenshot after it. The three ways take turns, on one desktop.
func click(l *lab) []figure {
	session, err := mcp.NewClient(&mcp.Implementation{Name: "bench"}, nil).
		Connect(l.ctx, &mcp.CommandTransport{Command: l.command("offstage", "mcp")}, nil)
	check(err)
	l.cleanup(func() { _ = session.Close() })
	call := func(tool string, args map[string]any) time.Duration {
		began := time.Now()
		result, err := session.CallTool(l.ctx, &mcp.CallToolParams{Name: tool, Arguments: args})
		if check(err); result.IsError {
			check(errors.New(result.Content[0].(*mcp.TextContent).Text))
		}
		return time.Since(began)
	}
	call("launch", map[string]any{"command": "zenity", "args": strings.Fields("--forms --add-entry Name --add-entry City")})

	c := l.connect()
	status, err := c.Status(l.ctx)
	check(err)
	grant, err := c.Attach(l.ctx, status.Leases[0].Lease)
	check(err)
	lease, file := fmt.Sprint(grant.Lease), filepath.Join(l.home, "screen.png")
	onDesktop := func(command ...string) time.Duration {
		return l.run("env", append([]string{"DISPLAY=" + grant.Env["DISPLAY"], "XAUTHORITY=" + grant.Env["XAUTHORITY"]}, command...)...)
	}
	var tool, commands, peer []time.Duration
	for range 21 {
		tool = append(tool, call("click", map[string]any{"x": 660, "y": 390}))
		l.sleep(quiet)
		commands = append(commands, l.run("offstage", "input", lease, "click", "660", "390")+l.run("offstage", "screenshot", lease, "-o", file))
		l.sleep(quiet)
		// Without --delay 0, xdotool sleeps for 100 ms after a click.
		peer = append(peer, onDesktop("xdotool", "mousemove", "660", "390", "click", "--delay", "0", "1")+onDesktop("import", "-silent", "-window", "root", file))
		l.sleep(quiet)
	}
	return []figure{
		faster("the MCP click tool, with its screenshot (median)", median(tool), "xdotool and import", median(peer), 1),
		faster("input click, then screenshot (median)", median(commands), "xdotool and import", median(peer), 1),
	}
}
