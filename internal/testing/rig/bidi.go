package rig

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
)

// Params are the parameters of a WebDriver BiDi command.
type Params = map[string]any

// BiDi is a minimal WebDriver BiDi client. Its methods return errors, so that a fixture can use it too.
type BiDi struct {
	*websocket.Conn
	// Tab is the tab that Visit and Eval use. It is the first one to begin with.
	Tab    string
	lastID int
}

// DialBiDi connects to a Firefox, and makes a session with the given capabilities, which may be nil.
func DialBiDi(ctx context.Context, url string, capabilities Params) (*BiDi, error) {
	conn, _, err := websocket.Dial(ctx, url, nil) //nolint:bodyclose // the library closes it
	if err != nil {
		return nil, err
	}
	conn.SetReadLimit(-1)
	b, wanted := &BiDi{Conn: conn}, Params{}
	if capabilities != nil {
		wanted["alwaysMatch"] = capabilities
	}
	var tabs []BiDiTab
	if err = b.Call(ctx, "session.new", Params{"capabilities": wanted}, nil); err == nil {
		tabs, err = b.Tabs(ctx)
	}
	if err != nil {
		_ = conn.CloseNow()
		return nil, err
	}
	b.Tab = tabs[0].Context
	return b, nil
}

// Call runs a command, and skips the events that come before its reply.
func (b *BiDi) Call(ctx context.Context, method string, params Params, result any) error {
	b.lastID++
	err := wsjson.Write(ctx, b.Conn, Params{"id": b.lastID, "method": method, "params": params})
	for err == nil {
		var reply struct {
			ID             int
			Error, Message string
			Result         json.RawMessage
		}
		switch err = wsjson.Read(ctx, b.Conn, &reply); {
		case err != nil || reply.ID != b.lastID:
		case reply.Error != "":
			return fmt.Errorf("%s: %s: %s", method, reply.Error, reply.Message)
		case result == nil:
			return nil
		default:
			return json.Unmarshal(reply.Result, result)
		}
	}
	return err
}

// BiDiTab is a top-level browsing context.
type BiDiTab struct{ Context, URL string }

// Tabs lists the tabs of every window.
func (b *BiDi) Tabs(ctx context.Context) ([]BiDiTab, error) {
	var tree struct{ Contexts []BiDiTab }
	err := b.Call(ctx, "browsingContext.getTree", Params{"maxDepth": 0}, &tree)
	return tree.Contexts, err
}

// Visit loads a page.
func (b *BiDi) Visit(ctx context.Context, url string) error {
	return b.Call(ctx, "browsingContext.navigate", Params{"context": b.Tab, "url": url, "wait": "complete"}, nil)
}

// Eval returns the value of an expression, or of the promise that it makes, as text.
func (b *BiDi) Eval(ctx context.Context, expression string) (string, error) {
	var reply struct {
		Result           struct{ Value any }
		ExceptionDetails struct{ Text string }
	}
	err := b.Call(ctx, "script.evaluate", Params{"expression": expression, "target": Params{"context": b.Tab}, "awaitPromise": true}, &reply)
	if reply.ExceptionDetails.Text != "" {
		err = fmt.Errorf("%s threw %s", expression, reply.ExceptionDetails.Text)
	}
	return fmt.Sprint(reply.Result.Value), err
}
