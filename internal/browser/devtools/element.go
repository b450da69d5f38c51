package devtools

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

// Element is a node in a page. Its scripts run in an isolated world, so the page can neither see nor replace what they use.
type Element struct {
	// Node identifies the element within its frame's process.
	Node int

	conn           *Conn
	session, frame string
	world          int
	group, object  string
}

type node struct {
	BackendNodeID           int
	FrameID, ShadowRootType string
	ShadowRoots             []node
}

// ElementOf returns a node of a frame. The node is kept from the garbage collector until Release is called.
func (c *Conn) ElementOf(ctx context.Context, session, frame string, id int) (*Element, error) {
	e := &Element{conn: c, group: rand.Text()}
	if err := e.enter(ctx, session, frame); err != nil {
		return nil, err
	}
	return e, e.moveTo(ctx, id)
}

// Focused returns the element of a tab that has an open picker, or else the one that has the focus. It looks inside
// frames and shadow roots, even closed ones. The keys of sessions are the ids of the tab and of its frames that run in
// other processes. The caller must call Release.
func (c *Conn) Focused(ctx context.Context, tab string, sessions map[string]string) (_ *Element, err error) {
	const inner = `function () {
		return (CSS.supports("selector(:open)") && this.querySelector("select:open, input:open")) || this.activeElement;
	}`
	e := &Element{conn: c, group: rand.Text()}
	defer func() {
		if err != nil {
			e.Release(ctx)
		}
	}()
	for err = e.enter(ctx, sessions[tab], tab); err == nil; {
		var found object
		if found, err = e.run(ctx, inner, false); err != nil {
			break
		} else if found.ObjectID == "" {
			return e, nil
		}
		var described struct{ Node node }
		if err = c.CallIn(ctx, e.session, "DOM.describeNode", Params{"objectId": found.ObjectID, "depth": 0}, &described); err != nil {
			break
		}
		n := described.Node
		e.object, e.Node = found.ObjectID, n.BackendNodeID
		switch {
		case n.FrameID != "" && n.FrameID != e.frame:
			session := e.session
			if own, ok := sessions[n.FrameID]; ok {
				session = own
			}
			e.Release(ctx)
			err = e.enter(ctx, session, n.FrameID)
		case slices.ContainsFunc(n.ShadowRoots, func(root node) bool { return root.ShadowRootType != "user-agent" }):
			err = e.moveTo(ctx, n.ShadowRoots[0].BackendNodeID)
		default:
			return e, nil
		}
	}
	return nil, err
}

// enter makes e the document of a frame.
func (e *Element) enter(ctx context.Context, session, frame string) error {
	var reply struct {
		ExecutionContextID int
		Result             object
	}
	e.session, e.frame = session, frame
	err := e.conn.CallIn(ctx, session, "Page.createIsolatedWorld", Params{"frameId": frame, "worldName": "offstage"}, &reply)
	if err == nil {
		e.world = reply.ExecutionContextID
		err = e.conn.CallIn(ctx, session, "Runtime.evaluate", Params{"expression": "document", "contextId": e.world, "objectGroup": e.group}, &reply)
	}
	e.object = reply.Result.ObjectID
	return err
}

func (e *Element) moveTo(ctx context.Context, id int) error {
	var reply struct{ Object object }
	err := e.conn.CallIn(ctx, e.session, "DOM.resolveNode", Params{"backendNodeId": id, "executionContextId": e.world, "objectGroup": e.group}, &reply)
	e.object, e.Node = reply.Object.ObjectID, id
	return err
}

type object struct {
	ObjectID string
	Value    json.RawMessage
}

// Call calls a function with the element as this, and reads what it returns into result unless that is nil.
func (e *Element) Call(ctx context.Context, function string, result any, args ...any) error {
	returned, err := e.run(ctx, function, true, args...)
	if err != nil || result == nil || returned.Value == nil {
		return err
	}
	return json.Unmarshal(returned.Value, result)
}

func (e *Element) run(ctx context.Context, function string, byValue bool, args ...any) (object, error) {
	arguments := []Params{}
	for _, arg := range args {
		arguments = append(arguments, Params{"value": arg})
	}
	var reply struct {
		Result           object
		ExceptionDetails *struct{ Exception struct{ Description string } }
	}
	err := e.conn.CallIn(ctx, e.session, "Runtime.callFunctionOn", Params{
		"objectId": e.object, "functionDeclaration": function, "arguments": arguments, "returnByValue": byValue, "objectGroup": e.group,
	}, &reply)
	if reply.ExceptionDetails != nil {
		err = errors.Join(err, fmt.Errorf("a script failed: %.200s", reply.ExceptionDetails.Exception.Description))
	}
	return reply.Result, err
}

// Release lets the page's process forget the element. It does not wait for the page.
func (e *Element) Release(ctx context.Context) {
	_ = e.conn.Post(context.WithoutCancel(ctx), e.session, "Runtime.releaseObjectGroup", Params{"objectGroup": e.group})
}
