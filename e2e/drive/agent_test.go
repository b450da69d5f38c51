//go:build linux

package drive

import (
	"bytes"
	"context"
	"image"
	"image/png"
	"os/exec"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/offstage-dev/offstage/internal/desktop/drive"
	"github.com/offstage-dev/offstage/internal/testing/rig"
)

// agent is the official MCP client, connected to a server.
type agent struct {
	*rig.Rig
	t        *testing.T
	server   *exec.Cmd
	session  *mcp.ClientSession
	progress chan string
}

type args = map[string]any

// result is what a tool returned.
type result struct {
	text    string
	picture image.Image
	failed  bool
}

func newAgent(t *testing.T, flags ...string) *agent {
	t.Helper()
	r := newRig(t)
	return connect(t, r, r.Command("offstage", "mcp", flags))
}

func connect(t *testing.T, r *rig.Rig, server *exec.Cmd) *agent {
	t.Helper()
	a := &agent{Rig: r, t: t, server: server, progress: make(chan string, 100)}
	client := mcp.NewClient(&mcp.Implementation{Name: "test"}, &mcp.ClientOptions{
		ProgressNotificationHandler: func(_ context.Context, n *mcp.ProgressNotificationClientRequest) { a.progress <- n.Params.Message },
	})
	var err error
	a.session, err = client.Connect(r.Context(), &mcp.CommandTransport{Command: server, TerminateDuration: rig.Timeout}, nil)
	rig.Check(t, err)
	t.Cleanup(func() { _ = a.session.Close() })
	return a
}

// begin calls a tool, and returns a function that waits for its result.
func (a *agent) begin(ctx context.Context, tool string, arguments args) func() result {
	params := &mcp.CallToolParams{Name: tool, Arguments: arguments}
	params.SetProgressToken("token")
	var reply *mcp.CallToolResult
	done := make(chan error, 1)
	go func() {
		var err error
		reply, err = a.session.CallTool(ctx, params)
		done <- err
	}()
	return func() (r result) {
		a.t.Helper()
		rig.Check(a.t, <-done)
		var texts []string
		for _, content := range reply.Content {
			switch content := content.(type) {
			case *mcp.TextContent:
				texts = append(texts, content.Text)
			case *mcp.ImageContent:
				var err error
				r.picture, err = png.Decode(bytes.NewReader(content.Data))
				rig.Check(a.t, err)
			}
		}
		r.text, r.failed = strings.Join(texts, "\n"), reply.IsError
		return r
	}
}

// call calls a tool that has to succeed.
func (a *agent) call(tool string, arguments args) result {
	a.t.Helper()
	r := a.begin(a.Context(), tool, arguments)()
	if r.failed {
		a.t.Fatalf("%s %v failed: %s", tool, arguments, r.text)
	}
	return r
}

// refused calls a tool that has to fail with a message that matches pattern.
func (a *agent) refused(tool string, arguments args, pattern string) {
	a.t.Helper()
	r := a.begin(a.Context(), tool, arguments)()
	if !r.failed {
		a.t.Fatalf("%s %v succeeded: %s", tool, arguments, r.text)
	}
	rig.Match(a.t, r.text, pattern)
}

// launch starts a program, and returns its window.
func (a *agent) launch(command ...string) drive.Window {
	a.t.Helper()
	said := a.call("launch", args{"command": command[0], "args": command[1:], "wait_seconds": rig.Timeout.Seconds()}).text
	return rig.Decode[[]drive.Window](a.t, rig.Match(a.t, said, `New windows: (.*)`)[1])[0]
}

func (a *agent) awaitLog(text string) {
	a.t.Helper()
	rig.Await(a.t, text+" in the log", func() bool { return strings.Contains(a.call("logs", nil).text, text) })
}
