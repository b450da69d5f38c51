package mcp

import (
	"bytes"
	"context"
	"fmt"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/offstage-dev/offstage/internal/desktop/drive"
	"github.com/offstage-dev/offstage/internal/run"
	"github.com/offstage-dev/offstage/internal/util/text"
)

const (
	// frame is a little more than the time between a toolkit's repaints.
	frame = 20 * time.Millisecond
	// restlessLimit is how long a screenshot waits for a screen that keeps changing.
	restlessLimit = 600 * time.Millisecond
	// maxWait limits the waits that a model may ask for, other than for a person.
	maxWait = 5 * time.Minute
)

type screenshotArgs struct {
	WaitSeconds float64 `json:"wait_seconds,omitempty" jsonschema:"Seconds to wait first, for a program that is still working."`
}

type windowsArgs struct {
	Match       string  `json:"match,omitempty" jsonschema:"A window's id, or a part of its title or class. The default is every window."`
	WaitSeconds float64 `json:"wait_seconds,omitempty" jsonschema:"Wait up to this many seconds for a matching window to appear."`
	Focus       bool    `json:"focus,omitempty" jsonschema:"Raise the topmost matching window, and give it the keyboard."`
}

func (s *server) addScreenTools(to *sdk.Server) {
	addTool(to, sdk.Tool{
		Name:        "screenshot",
		Description: "See the desktop. Every tool's coordinates are pixels of this picture, from the top left. The pointer is not drawn.",
		Annotations: &sdk.ToolAnnotations{ReadOnlyHint: true},
	}, s.screenshot)
	addTool(to, sdk.Tool{
		Name: "windows",
		Description: "List the desktop's windows and dialogs, the topmost first, with their titles, places and focus. " +
			"It can also wait for a window to appear, and bring one to the front. Menus and tooltips are not listed.",
	}, s.windows)
}

// seconds converts a model's number of seconds, and keeps it between 0 and most.
func seconds(n float64, most time.Duration) time.Duration {
	return time.Duration(min(max(n, 0), most.Seconds()) * float64(time.Second))
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *server) screenshot(ctx context.Context, _ *sdk.CallToolRequest, args screenshotArgs) (reply, error) {
	if err := pause(ctx, seconds(args.WaitSeconds, maxWait)); err != nil {
		return nil, err
	}
	return s.desk.use(ctx, func(at seat) (reply, error) { return at.look(ctx) })
}

// look takes a screenshot.
func (s seat) look(ctx context.Context) (reply, error) {
	file, err := run.Screenshot(ctx, s.client, s.Lease, true)
	if err != nil {
		return nil, fmt.Errorf("the screenshot failed; call screenshot to try again: %w", err)
	}
	file, size, err := fit(file)
	return append(sayf("The screenshot is %dx%d.", size.X, size.Y), &sdk.ImageContent{Data: file, MIMEType: "image/png"}), err
}

// lookWhenStill takes screenshots until the screen has not changed during one, because a program repaints some time
// after it has read its input.
func (s seat) lookWhenStill(ctx context.Context) (reply, error) {
	d, err := drive.Of(s.Grant, drive.Windows)
	if err != nil {
		return s.look(ctx)
	}
	before, _ := d.Checksum(ctx) // if the desktop has failed, look says so
	for deadline := time.Now().Add(restlessLimit); ; {
		nextFrame := time.Now().Add(frame)
		picture, err := s.look(ctx)
		if err == nil {
			err = pause(ctx, time.Until(nextFrame))
		}
		after, _ := d.Checksum(ctx)
		if err != nil || after == before || time.Now().After(deadline) {
			return picture, err
		}
		before = after
	}
}

func (s *server) windows(ctx context.Context, _ *sdk.CallToolRequest, args windowsArgs) (reply, error) {
	return s.desk.operate(ctx, drive.Windows, func(_ seat, d drive.Desktop) (reply, error) {
		pick := func(all []drive.Window) []drive.Window { return drive.Matching(all, args.Match) }
		found, err := drive.AwaitWindows(ctx, d, seconds(args.WaitSeconds, maxWait), pick)
		switch {
		case err != nil:
			return nil, err
		case len(found) == 0 && args.Match != "":
			return nil, fmt.Errorf("no window matches %.80q. Call windows without match to see those that there are, or give wait_seconds", args.Match)
		case len(found) == 0:
			return sayf("There are no windows. Start a program with launch, or call logs if one should have appeared."), nil
		case args.Focus:
			if err := d.Focus(ctx, found[0]); err != nil {
				return nil, err
			}
			found = found[:1]
			found[0].Focused, found[0].Minimized = true, false
		}
		list, err := describe(ctx, d, found)
		return sayf("%s", list), err
	})
}

// describe returns windows as JSON, in the screenshot's coordinates.
func describe(ctx context.Context, d drive.Desktop, windows []drive.Window) ([]byte, error) {
	size, err := d.Size(ctx)
	if err != nil {
		return nil, err
	}
	s := scaleFor(size)
	for i := range windows {
		w := &windows[i]
		w.X, w.Y = s.toShown(w.X, w.Y)
		w.Width, w.Height = s.toShown(w.Width, w.Height)
		w.Title, w.Class = text.Clip(w.Title, 300), text.Clip(w.Class, 100)
	}
	return bytes.TrimSpace(text.JSONLine(windows)), nil
}
