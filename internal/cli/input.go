package cli

import (
	"context"
	"errors"
	"fmt"
	"image"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/offstage-dev/offstage/internal/desktop/drive"
	"github.com/offstage-dev/offstage/internal/desktop/keysym"
	"github.com/offstage-dev/offstage/protocol"
)

// action is a piece of input that is ready to be sent.
type action func(context.Context, drive.Desktop) error

type inputFlags struct {
	button, hold string
	count        int
}

func (a *app) inputCommand() *cobra.Command {
	var (
		f   inputFlags
		act action
	)
	cmd := &cobra.Command{
		Use:   "input LEASE ACTION [ARG...]",
		Short: "Click, drag, scroll, press keys or type on a lease's desktop",
		Long: `Input operates the pointer and keyboard of a lease's desktop. The actions are:

  click X Y                  click at a pixel, counted from the top left
  move X Y                   move the pointer there
  drag X Y TO-X TO-Y         press a button, move and release it
  scroll X Y DIRECTION [N]   turn the wheel up, down, left or right by N notches (3)
  key KEY...                 press keys in turn, such as ctrl+s, enter or f5
  type [TEXT]                type any Unicode text, or else standard input

It returns once the program that has the focus has read the input. Put -- before
a text that begins with a dash.`,
		Example: `  offstage input 7 click 200 140
  offstage input 7 type 'Grüße, 世界'
  offstage input 7 key ctrl+s enter`,
		DisableFlagsInUseLine: true,
		Args: func(cmd *cobra.Command, args []string) (err error) {
			if len(args) < 2 {
				return errors.New("give a lease and an action, as in: offstage input 7 click 200 140")
			}
			for flag, actions := range map[string][]string{"button": {"click", "drag"}, "count": {"click"}, "hold": {"click", "drag", "scroll"}} {
				if cmd.Flags().Changed(flag) && !slices.Contains(actions, args[1]) {
					return fmt.Errorf("--%s does not go with %.40s", flag, args[1])
				}
			}
			act, err = f.parse(args[1], args[2:])
			return err
		},
		RunE: a.driving(drive.Input, func(ctx context.Context, d drive.Desktop, _ protocol.Grant) error { return act(ctx, d) }),
	}
	cmd.Flags().StringVar(&f.button, "button", "left", "the `BUTTON` to click or drag with: left, middle or right")
	cmd.Flags().IntVar(&f.count, "count", 1, "click `N` times: 2 for a double click, or 3")
	cmd.Flags().StringVar(&f.hold, "hold", "", "hold `MODIFIERS`, such as ctrl+shift, during a click, drag or scroll")
	return cmd
}

func (f inputFlags) parse(name string, args []string) (action, error) {
	grip, err := drive.ParseGrip(f.button, f.hold)
	if err != nil {
		return nil, err
	}
	switch name {
	case "click":
		at, err := parsePoints(args, 1, "click 200 140")
		return func(ctx context.Context, d drive.Desktop) error { return d.Click(ctx, at[0], f.count, grip) }, err
	case "move":
		to, err := parsePoints(args, 1, "move 200 140")
		return func(ctx context.Context, d drive.Desktop) error { return d.Move(ctx, to[0]) }, err
	case "drag":
		ends, err := parsePoints(args, 2, "drag 200 140 400 300")
		return func(ctx context.Context, d drive.Desktop) error { return d.Drag(ctx, ends[0], ends[1], grip) }, err
	case "scroll":
		return parseScroll(args, f.hold)
	case "key":
		return parseKeys(args)
	case "type":
		text, err := textFrom(args)
		if err != nil {
			return nil, err
		}
		keys, err := keysym.OfText(text)
		return func(ctx context.Context, d drive.Desktop) error { return d.Type(ctx, keys) }, err
	}
	return nil, fmt.Errorf("%.40q is not an action; use click, move, drag, scroll, key or type", name)
}

func parsePoints(args []string, count int, example string) (points []image.Point, err error) {
	for pair := range slices.Chunk(args, 2) {
		x, errX := strconv.Atoi(pair[0])
		y, errY := strconv.Atoi(pair[len(pair)-1])
		if errX == nil && errY == nil {
			points = append(points, image.Pt(x, y))
		}
	}
	if len(args) != 2*count || len(points) != count {
		return nil, errors.New("give each point as two whole numbers of pixels, as in: " + example)
	}
	return points, nil
}

func parseScroll(args []string, hold string) (action, error) {
	const example = "scroll 200 140 down 5"
	if len(args) != 3 && len(args) != 4 {
		return nil, errors.New("give a point and a direction, as in: " + example)
	}
	at, err := parsePoints(args[:2], 1, example)
	if err != nil {
		return nil, err
	}
	notches := 3
	if len(args) == 4 {
		if notches, err = strconv.Atoi(args[3]); err != nil {
			return nil, errors.New("give the notches as a whole number, as in: " + example)
		}
	}
	wheel, err := drive.ParseWheel(args[2], hold)
	return func(ctx context.Context, d drive.Desktop) error { return d.Scroll(ctx, at[0], notches, wheel) }, err
}

func parseKeys(args []string) (action, error) {
	if len(args) == 0 {
		return nil, errors.New("give a key, as in: key ctrl+s")
	}
	chords, err := keysym.ParseChords(args)
	return func(ctx context.Context, d drive.Desktop) error { return d.Press(ctx, chords) }, err
}
