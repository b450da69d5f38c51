// Package mcp serves a private desktop to a coding agent, over the Model Context Protocol.
//
// The descriptions and errors in this package are read by a model, so they say what to call next.
package mcp

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/google/jsonschema-go/jsonschema"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/offstage-dev/offstage/client"
	"github.com/offstage-dev/offstage/internal/util/version"
)

const instructions = `These tools operate a private desktop that the user does not see, for running and testing graphical programs.
Start a program with launch. Look with screenshot, and act with click, type, key, scroll and drag, each of which returns a new screenshot.
Coordinates are always pixels of those screenshots, from the top left. The desktop and its programs end when this server does.
For web pages, prefer a browser tool if you have one. When only a person can go on, as at a login or a CAPTCHA, call ask_human.`

// Options configures a server.
type Options struct {
	// Broker says how to reach the broker.
	Broker client.Options
	// Offstage is the path of the offstage program, which starts the agent's programs.
	Offstage string
	// Screen is the desktop's size, as WxH.
	Screen string
	// DPI is the desktop's resolution, or 0 for the default.
	DPI int
	// DesktopKind and Scale are as in a lease request.
	DesktopKind string
	Scale       float64
}

type server struct {
	Options
	desk *desk
}

// Serve serves one client over standard input and output, until the client hangs up or ctx ends. It asks nothing of
// the broker until a tool needs it. The caller must then exit, which ends the desktop's lease.
func Serve(ctx context.Context, o Options) error {
	s := &server{Options: o, desk: newDesk(o)}
	tools := sdk.NewServer(&sdk.Implementation{Name: "offstage", Version: version.String()},
		&sdk.ServerOptions{Instructions: instructions, Capabilities: &sdk.ServerCapabilities{}})
	s.addProgramTools(tools)
	s.addScreenTools(tools)
	s.addInputTools(tools)
	s.addAskTool(tools)
	hungUp := make(chan error, 1)
	go func() { hungUp <- tools.Run(context.WithoutCancel(ctx), &sdk.StdioTransport{}) }()
	select {
	case err := <-hungUp:
		if !errors.Is(err, io.EOF) {
			return err
		}
	case <-ctx.Done():
		// Do not wait for the SDK to stop. It would wait for calls such as ask_human, and on Windows for its read of
		// standard input, which cannot be interrupted.
	}
	return nil
}

// reply is the result of a tool.
type reply = []sdk.Content

func sayf(format string, args ...any) reply {
	return reply{&sdk.TextContent{Text: fmt.Sprintf(format, args...)}}
}

// addTool adds a tool whose arguments are described by the fields of Args.
func addTool[Args any](to *sdk.Server, tool sdk.Tool, do func(context.Context, *sdk.CallToolRequest, Args) (reply, error)) {
	tool.InputSchema = schemaOf[Args]()
	sdk.AddTool(to, &tool, func(ctx context.Context, call *sdk.CallToolRequest, args Args) (*sdk.CallToolResult, any, error) {
		content, err := do(ctx, call, args)
		if err != nil {
			return nil, nil, err
		}
		return &sdk.CallToolResult{Content: content}, nil, nil
	})
}

// schemaOf describes a tool's arguments. The SDK would let a pointer or slice also be null, and some models' providers
// refuse a schema in which a property has two types.
func schemaOf[Args any]() *jsonschema.Schema {
	schema, err := jsonschema.For[Args](nil)
	if err != nil {
		panic("bug: a tool's arguments have no schema: " + err.Error())
	}
	for _, property := range schema.Properties {
		if len(property.Types) == 2 && property.Types[0] == "null" {
			property.Type, property.Types = property.Types[1], nil
		}
	}
	return schema
}
