package web

import (
	"context"
	_ "embed"
	"errors"
	"strings"
	"unicode"

	"github.com/offstage-dev/offstage/internal/browser/devtools"
)

// pasteScript offers text to the element that has the focus, as a paste event. The browser's own clipboard is not
// used, because a password would stay on it for the lease's holder, or the next one, to read.
//
//go:embed paste.js
var pasteScript string

// settleScript waits for the timers and the frame in which a page may react to a key.
const settleScript = `() => new Promise((done) => { requestAnimationFrame(() => setTimeout(done)); setTimeout(done, 100); })`

// maxFrameDepth limits the search for the frame that has the focus.
const maxFrameDepth = 10

// scriptResult is a string that a script returned, or else a reference to an object.
type scriptResult struct {
	Value    string
	ObjectID string
}

// run calls a function in a frame, in a world that the page's own scripts can neither see nor change.
func (b *browserInput) run(ctx context.Context, session, frame, function, argument string) (scriptResult, error) {
	var world struct{ ExecutionContextID int }
	if err := b.call(ctx, session, "Page.createIsolatedWorld", devtools.Params{"frameId": frame, "worldName": "offstage-input"}, &world); err != nil {
		return scriptResult{}, err
	}
	var reply struct{ Result scriptResult }
	err := b.call(ctx, session, "Runtime.callFunctionOn", devtools.Params{
		"executionContextId": world.ExecutionContextID, "functionDeclaration": function,
		"arguments": []devtools.Params{{"value": argument}}, "awaitPromise": true,
	}, &reply)
	return reply.Result, err
}

// settle gives the page time to move the focus after a key. A tab's main frame has the tab's id.
func (b *browserInput) settle(ctx context.Context) {
	if !b.stalled() {
		_, _ = b.run(ctx, b.session, b.tab, settleScript, "")
	}
}

// paste gives the page a paste event, and enters the text itself unless the page has dealt with it.
func (b *browserInput) paste(ctx context.Context, text string) error {
	field, err := b.offerPaste(ctx, text)
	line := strings.TrimRight(text, "\r\n") // as a browser pastes into a field of one line
	switch {
	case errors.Is(err, errStalled):
		return err
	case field == "handled":
		return nil
	case field == "line" && !strings.ContainsFunc(line, unicode.IsControl):
		return b.typeText(ctx, line) // a row of boxes that ignores paste events takes only one character in each
	}
	return b.insert(ctx, text)
}

// offerPaste runs pasteScript in the frame that has the focus, and returns its answer.
func (b *browserInput) offerPaste(ctx context.Context, text string) (string, error) {
	session, frame := b.session, b.tab
	for range maxFrameDepth {
		result, err := b.run(ctx, session, frame, pasteScript, text)
		if err != nil || result.ObjectID == "" {
			return result.Value, err
		}
		var inner struct{ Node struct{ FrameID string } }
		if err := b.call(ctx, session, "DOM.describeNode", devtools.Params{"objectId": result.ObjectID}, &inner); err != nil {
			return "", err
		}
		frame = inner.Node.FrameID
		if own, err := b.browser.Attach(ctx, frame); err == nil { // a frame from another site is a target of its own
			defer b.detach(ctx, own)
			session = own
		}
	}
	return "", nil
}
