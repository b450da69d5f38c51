package mcp

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"unicode/utf8"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/offstage-dev/offstage/internal/desktop/drive"
	"github.com/offstage-dev/offstage/internal/desktop/keysym"
	"github.com/offstage-dev/offstage/internal/util/text"
)

// maxText is how many characters of the clipboard a model is given.
const maxText = 50_000

type (
	// acting has the argument that all input tools share.
	acting struct {
		Screenshot *bool `json:"screenshot,omitempty" jsonschema:"Whether to return a screenshot afterwards (default true). Give false for a step whose result you need not see."`
	}
	pointing struct {
		X    int    `json:"x" jsonschema:"Pixels from the screenshot's left edge."`
		Y    int    `json:"y" jsonschema:"Pixels from the screenshot's top edge."`
		Hold string `json:"hold,omitempty" jsonschema:"Modifiers to hold meanwhile, such as ctrl or ctrl+shift."`
	}
	clickArgs struct {
		pointing
		Button string `json:"button,omitempty" jsonschema:"left (the default), middle or right."`
		Count  *int   `json:"count,omitempty" jsonschema:"1 (the default), 2 for a double click, 3 for a triple click, or 0 only to move the pointer there."`
		acting
	}
	dragArgs struct {
		pointing
		ToX    int    `json:"to_x" jsonschema:"The x at which to release the button."`
		ToY    int    `json:"to_y" jsonschema:"The y at which to release the button."`
		Button string `json:"button,omitempty" jsonschema:"left (the default), middle or right."`
		acting
	}
	scrollArgs struct {
		pointing
		Direction string `json:"direction" jsonschema:"up, down, left or right."`
		Notches   int    `json:"notches,omitempty" jsonschema:"How far to turn the wheel (default 3). A notch is about three lines."`
		acting
	}
	keyArgs struct {
		Keys string `json:"keys" jsonschema:"A key or shortcut, or several with spaces between them, such as: ctrl+a delete"`
		acting
	}
	typeArgs struct {
		Text string `json:"text" jsonschema:"The text, in any script."`
		acting
	}
	clipboardArgs struct {
		Text *string `json:"text,omitempty" jsonschema:"The text to put on the clipboard. Leave it out to read the clipboard."`
	}
)

func (s *server) addInputTools(to *sdk.Server) {
	addTool(to, sdk.Tool{Name: "click", Description: "Click at a point of the screenshot, or hover over it. A click also gives its window the keyboard."}, s.click)
	addTool(to, sdk.Tool{Name: "drag", Description: "Press a button at x,y, move to to_x,to_y and release it: to select, move, resize or draw."}, s.drag)
	addTool(to, sdk.Tool{Name: "scroll", Description: "Turn the mouse wheel over a point of the screenshot."}, s.scroll)
	addTool(to, sdk.Tool{
		Name: "key",
		Description: "Press keys or shortcuts in the focused window. A key is one character, or enter, tab, escape, space, backspace, delete, " +
			"insert, up, down, left, right, home, end, pageup, pagedown, menu or f1 to f24. Put modifiers (ctrl, shift, alt, super) " +
			"before it, as in ctrl+shift+s. For text, use type.",
	}, s.key)
	addTool(to, sdk.Tool{
		Name: "type",
		Description: "Type text into the focused field; click the field first. A line break presses Enter, and a tab presses Tab, which " +
			"in a form moves to the next field. For long text, or where an editor would indent or complete it, use clipboard and then key ctrl+v.",
	}, s.typeText)
	addTool(to, sdk.Tool{
		Name: "clipboard",
		Description: "Read or set the text on the desktop's clipboard, which is separate from the user's. " +
			"To get a field's exact text, press ctrl+a ctrl+c with key, and then read it here.",
	}, s.clipboard)
}

// act sends input, and then shows its result.
func (s *server) act(ctx context.Context, how acting, send func(drive.Desktop, scale) error) (reply, error) {
	return s.desk.operate(ctx, drive.Input, func(at seat, d drive.Desktop) (reply, error) {
		if at.replaced {
			return nil, errors.New("It is empty, so no input was sent. Call launch to start your program again") //nolint:staticcheck // it follows a sentence
		}
		size, err := d.Size(ctx)
		if err != nil {
			return nil, err
		}
		if err := send(d, scaleFor(size)); err != nil {
			return nil, err
		}
		return at.show(ctx, how, sayf("Done.")), nil
	})
}

// show adds a screenshot to the reply of a call that has succeeded. If the screenshot fails, the call must not look as
// if it had, or the model would repeat it.
func (s seat) show(ctx context.Context, how acting, done reply) reply {
	if how.Screenshot != nil && !*how.Screenshot {
		return done
	}
	picture, err := s.lookWhenStill(ctx)
	if err != nil {
		picture = sayf("Afterwards, %v", err)
	}
	return append(done, picture...)
}

func (s *server) click(ctx context.Context, _ *sdk.CallToolRequest, args clickArgs) (reply, error) {
	grip, err := drive.ParseGrip(cmp.Or(args.Button, "left"), args.Hold)
	if err != nil {
		return nil, err
	}
	count := *cmp.Or(args.Count, new(1))
	return s.act(ctx, args.acting, func(d drive.Desktop, s scale) error {
		at, err := s.toScreen(args.X, args.Y)
		if err != nil {
			return err
		} else if count == 0 {
			return d.Move(ctx, at)
		}
		return d.Click(ctx, at, count, grip)
	})
}

func (s *server) drag(ctx context.Context, _ *sdk.CallToolRequest, args dragArgs) (reply, error) {
	grip, err := drive.ParseGrip(cmp.Or(args.Button, "left"), args.Hold)
	if err != nil {
		return nil, err
	}
	return s.act(ctx, args.acting, func(d drive.Desktop, s scale) error {
		from, badFrom := s.toScreen(args.X, args.Y)
		to, badTo := s.toScreen(args.ToX, args.ToY)
		if err := cmp.Or(badFrom, badTo); err != nil {
			return err
		}
		return d.Drag(ctx, from, to, grip)
	})
}

func (s *server) scroll(ctx context.Context, _ *sdk.CallToolRequest, args scrollArgs) (reply, error) {
	wheel, err := drive.ParseWheel(args.Direction, args.Hold)
	if err != nil {
		return nil, err
	}
	return s.act(ctx, args.acting, func(d drive.Desktop, s scale) error {
		at, err := s.toScreen(args.X, args.Y)
		if err != nil {
			return err
		}
		return d.Scroll(ctx, at, cmp.Or(args.Notches, 3), wheel)
	})
}

func (s *server) key(ctx context.Context, _ *sdk.CallToolRequest, args keyArgs) (reply, error) {
	chords, err := keysym.ParseChords(strings.Fields(args.Keys))
	if err != nil {
		return nil, err
	} else if len(chords) == 0 {
		return nil, errors.New("keys is empty. Give a key such as enter or ctrl+s; the space bar is called space")
	}
	return s.act(ctx, args.acting, func(d drive.Desktop, _ scale) error { return d.Press(ctx, chords) })
}

func (s *server) typeText(ctx context.Context, _ *sdk.CallToolRequest, args typeArgs) (reply, error) {
	keys, err := keysym.OfText(args.Text)
	if err != nil {
		return nil, err
	}
	return s.act(ctx, args.acting, func(d drive.Desktop, _ scale) error { return d.Type(ctx, keys) })
}

func (s *server) clipboard(ctx context.Context, _ *sdk.CallToolRequest, args clipboardArgs) (reply, error) {
	return s.desk.operate(ctx, drive.Clipboard, func(_ seat, d drive.Desktop) (reply, error) {
		if args.Text != nil {
			_, err := d.SetClipboard(ctx, *args.Text)
			return sayf("The clipboard is set. Most programs paste it with ctrl+v."), err
		}
		content, err := d.Clipboard(ctx)
		if length := utf8.RuneCountInString(content); length > maxText {
			return append(sayf("The clipboard has %d characters. These are the first:", length), sayf("%s", text.Clip(content, maxText))...), err
		} else if length == 0 {
			return sayf("The clipboard is empty."), err
		}
		return sayf("%s", content), err
	})
}
