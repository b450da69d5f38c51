package web

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/offstage-dev/offstage/internal/browser/devtools"
)

const (
	// maxKeyed is the longest text that is sent to a tab key by key. A longer one is no code or password, and is
	// inserted at once.
	maxKeyed = 256
	// inputPatience is how long a tab has to handle one event, before the next is sent regardless.
	inputPatience = 10 * time.Second
	// stalledPatience replaces inputPatience while a tab is not answering, or once the person has gone to another.
	stalledPatience = 100 * time.Millisecond
)

var errStalled = errors.New("the tab does not answer; wait for it, or reload it")

// editingCommands has the shortcuts of macOS's Command key, which a browser on another system would not recognise.
var editingCommands = map[string]string{"a": "selectAll", "c": "copy", "x": "cut", "z": "undo", "Z": "redo"}

// browserInput sends input to a browser's tabs, through a session of its own. It waits for the tab to handle each
// event, because Chromium carries keys, clicks and inserted text by different routes.
type browserInput struct {
	browser      *devtools.Conn
	tab, session string
	left         <-chan struct{} // see inputEvent.left
	// overdue gets the answer to the last call that was not waited for.
	overdue chan error
	// pressed has the event that releases each key and button that is down.
	pressed map[string]inputEvent
}

func newBrowserInput(browser *devtools.Conn) *browserInput {
	return &browserInput{browser: browser, pressed: map[string]inputEvent{}}
}

func (b *browserInput) deliver(ctx context.Context, e inputEvent) error {
	err := b.attach(ctx, e.tab)
	switch b.left = e.left; {
	case err != nil:
	case e.Type == typedText:
		err = b.typeText(ctx, e.Text)
	case e.Type == pastedText:
		err = b.paste(ctx, e.Text)
	default:
		if err = b.dispatch(ctx, e); e.Text != "" && !e.Repeat {
			b.settle(ctx) // keys that were typed apart may have reached the broker together
		}
	}
	if e.Type != typedText && e.Type != pastedText {
		return nil // a key or click often closes its own tab
	}
	return err
}

func (b *browserInput) attach(ctx context.Context, tab string) error {
	if tab == b.tab {
		return nil
	}
	b.release(ctx)
	session, err := b.browser.Attach(ctx, tab)
	if err == nil {
		b.tab, b.session = tab, session
	}
	return err
}

func (b *browserInput) release(ctx context.Context) {
	if b.session == "" {
		return
	}
	ctx = context.WithoutCancel(ctx)
	for _, up := range b.pressed {
		_ = b.dispatch(ctx, up)
	}
	b.detach(ctx, b.session)
	b.tab, b.session, b.overdue = "", "", nil
}

func (b *browserInput) detach(ctx context.Context, session string) {
	ctx, cancel := context.WithTimeout(ctx, inputPatience)
	defer cancel()
	_ = b.browser.Post(ctx, "", "Target.detachFromTarget", devtools.Params{"sessionId": session})
}

// stalled reports whether the tab still owes an answer, as it does while it hangs or shows a dialog.
func (b *browserInput) stalled() bool { return b.overdue != nil && len(b.overdue) == 0 }

// call is like CallIn, but returns errStalled if the tab takes too long.
func (b *browserInput) call(ctx context.Context, session, method string, params devtools.Params, result any) error {
	patience := time.NewTimer(inputPatience)
	if b.stalled() {
		patience.Reset(stalledPatience)
	}
	// The call has no deadline of its own, because one that passed during the write would close the connection.
	answer := make(chan error, 1)
	var reply json.RawMessage
	go func() { answer <- b.browser.CallIn(ctx, session, method, params, &reply) }()
	for left := b.left; ; left = nil {
		select {
		case err := <-answer:
			if b.overdue = nil; err != nil || result == nil {
				return err
			}
			return json.Unmarshal(reply, result)
		case <-left:
			patience.Reset(stalledPatience)
		case <-patience.C:
			b.overdue = answer
			return errStalled
		}
	}
}

// send sends an input command. A tab that is too busy to answer still gets it.
func (b *browserInput) send(ctx context.Context, method string, params devtools.Params) error {
	if err := b.call(ctx, b.session, method, params, nil); !errors.Is(err, errStalled) {
		return err
	}
	return nil
}

// dispatch sends a key or mouse event.
func (b *browserInput) dispatch(ctx context.Context, e inputEvent) error {
	switch e.Type {
	case keyDown:
		b.pressed[keyID(e)] = inputEvent{Type: keyUp, Key: e.Key, Code: e.Code, KeyCode: e.KeyCode, Location: e.Location}
		return b.send(ctx, "Input.dispatchKeyEvent", keyParams(e))
	case keyUp:
		delete(b.pressed, keyID(e))
		return b.send(ctx, "Input.dispatchKeyEvent", keyParams(e))
	case mousePressed:
		b.pressed[e.Button] = inputEvent{Type: mouseReleased, X: e.X, Y: e.Y, Button: e.Button}
	case mouseReleased:
		delete(b.pressed, e.Button)
	}
	params := devtools.Params{
		"type": e.Type, "x": e.X, "y": e.Y, "deltaX": e.DeltaX, "deltaY": e.DeltaY, "modifiers": e.Modifiers,
		"button": cmp.Or(e.Button, "none"), "buttons": e.Buttons, "clickCount": e.ClickCount,
	}
	if e.Type == mouseMoved || e.Type == mouseWheel { // the browser answers these only at its next frame
		return b.browser.Post(ctx, b.session, "Input.dispatchMouseEvent", params)
	}
	return b.send(ctx, "Input.dispatchMouseEvent", params)
}

func keyID(e inputEvent) string { return "key " + cmp.Or(e.Code, e.Key) }

func keyParams(e inputEvent) devtools.Params {
	params := devtools.Params{
		"type": e.Type, "key": e.Key, "code": e.Code, "windowsVirtualKeyCode": e.KeyCode, "autoRepeat": e.Repeat, "modifiers": e.Modifiers,
	}
	const keypad = 3 // CDP has a field of its own for this location
	if e.Location == keypad {
		params["isKeypad"] = true
	} else {
		params["location"] = e.Location
	}
	switch {
	case e.Type == keyUp:
	case e.Text != "":
		params["text"], params["modifiers"] = e.Text, e.Modifiers&shiftKey // any other modifier only chose the character
	case e.Key == "Enter" && e.Modifiers&(ctrlKey|metaKey) == 0:
		params["text"] = "\r"
	default:
		params["type"] = "rawKeyDown"
		if command := editingCommands[e.Key]; command != "" && e.Modifiers&metaKey != 0 {
			params["commands"] = []string{command}
		}
	}
	return params
}

// typeText types text as a person would, so that a field that moves the focus after each character gets all of it.
func (b *browserInput) typeText(ctx context.Context, text string) error {
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	if utf8.RuneCountInString(text) > maxKeyed {
		return b.insert(ctx, text)
	}
	for _, r := range text {
		if err := b.typeRune(ctx, r); err != nil {
			return err
		}
	}
	return nil
}

func (b *browserInput) typeRune(ctx context.Context, r rune) error {
	if r != '\n' && unicode.IsControl(r) { // the Tab key would move the focus
		return b.insert(ctx, string(r))
	}
	key := keyOf(r)
	if err := b.dispatch(ctx, key); err != nil {
		return err
	}
	key.Type = keyUp
	_ = b.dispatch(ctx, key) // the key may have closed the tab
	b.settle(ctx)
	return nil
}

func (b *browserInput) insert(ctx context.Context, text string) error {
	return b.send(ctx, "Input.insertText", devtools.Params{"text": text})
}

// keyOf returns the key press that types r. Letters and digits have their codes on a US keyboard, which code fields test.
func keyOf(r rune) inputEvent {
	e := inputEvent{Type: keyDown, Key: string(r), Text: string(r)}
	switch upper := unicode.ToUpper(r); {
	case r == '\n':
		return inputEvent{Type: keyDown, Key: "Enter", Code: "Enter", KeyCode: '\r'}
	case r == ' ':
		e.Code, e.KeyCode = "Space", ' '
	case r >= '0' && r <= '9':
		e.Code, e.KeyCode = "Digit"+e.Key, int(r)
	case r <= unicode.MaxASCII && unicode.IsLetter(r):
		if e.Code, e.KeyCode = "Key"+string(upper), int(upper); r == upper {
			e.Modifiers = shiftKey
		}
	}
	return e
}
