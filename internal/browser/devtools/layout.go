package devtools

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"
)

// Layout is where a browser's window and screens were when it started. It is stored as JSON.
// The zero Layout means that they are unknown.
type Layout struct {
	Window  bounds   `json:"window,omitzero"`
	Screens []screen `json:"screens,omitempty"`
}

type bounds struct {
	Left   int    `json:"left"`
	Top    int    `json:"top"`
	Width  int    `json:"width"`
	Height int    `json:"height"`
	State  string `json:"windowState"`
}

type window struct {
	ID     int `json:"windowId"`
	Bounds bounds
}

// screen is CDP's Emulation.ScreenInfo.
type screen struct {
	ID          string  `json:"id"`
	Left        int     `json:"left"`
	Top         int     `json:"top"`
	Width       int     `json:"width"`
	Height      int     `json:"height"`
	AvailWidth  int     `json:"availWidth"`
	AvailHeight int     `json:"availHeight"`
	Scale       float64 `json:"devicePixelRatio"`
	ColorDepth  int     `json:"colorDepth"`
	Label       string  `json:"label"`
	Primary     bool    `json:"isPrimary"`
	Orientation struct {
		Angle int `json:"angle"`
	} `json:"orientation"`
}

var errScreensChanged = errors.New("its last holder changed its emulated screens in a way that cannot be undone")

// ReadLayout returns the current layout of the browser at endpoint, encoded for [ParseLayout]. It omits whatever the
// browser does not report. It reads the screens only if the browser is headless, because only then can a client change
// them.
func ReadLayout(ctx context.Context, endpoint string, headless bool) string {
	var layout Layout
	_ = With(ctx, endpoint, func(c *Conn, ctx context.Context) error {
		if headless {
			layout.Screens, _ = c.screens(ctx)
		}
		tabs, err := c.Tabs(ctx)
		if len(tabs) > 0 {
			w, _ := c.windowOf(ctx, tabs[0].ID)
			layout.Window = w.Bounds
		}
		return err
	})
	text, _ := json.Marshal(layout)
	return string(text)
}

// ParseLayout reads what [ReadLayout] returned. Any other text gives the zero Layout.
func ParseLayout(text string) (layout Layout) {
	_ = json.Unmarshal([]byte(text), &layout)
	return layout
}

func (c *Conn) windowOf(ctx context.Context, tab string) (w window, err error) {
	err = c.Call(ctx, "Browser.getWindowForTarget", Params{"targetId": tab}, &w)
	return w, err
}

// restoreWindow sets the state and bounds of a tab's window to those in layout. This is best effort, because the window
// manager may override the request.
func (c *Conn) restoreWindow(ctx context.Context, tab string, layout Layout) {
	want := layout.Window
	w, err := c.windowOf(ctx, tab)
	if err != nil || want == (bounds{}) || w.Bounds == want {
		return
	}
	set := func(b any) { _ = c.Call(ctx, "Browser.setWindowBounds", Params{"windowId": w.ID, "bounds": b}, nil) }
	// Only a normal window can be moved. A minimised one may first return to being maximised.
	for deadline := time.Now().Add(answerTimeout); w.Bounds.State != "normal" && time.Now().Before(deadline); time.Sleep(pollInterval) {
		set(Params{"windowState": "normal"})
		if w, err = c.windowOf(ctx, tab); err != nil {
			return
		}
	}
	if want.State == "normal" {
		set(want)
	} else {
		set(Params{"windowState": want.State})
	}
}

func (c *Conn) screens(ctx context.Context) ([]screen, error) {
	var reply struct{ ScreenInfos []screen }
	err := c.Call(ctx, "Emulation.getScreenInfos", nil, &reply)
	return reply.ScreenInfos, err
}

// restoreScreens undoes changes to a headless browser's screens, which outlive the connection that made them.
func (c *Conn) restoreScreens(ctx context.Context, layout Layout) error {
	if len(layout.Screens) == 0 {
		return nil
	}
	now, err := c.screens(ctx)
	if err != nil || slices.Equal(now, layout.Screens) {
		return err
	}
	// The comparison at the end shows whether these calls worked.
	for _, s := range layout.Screens {
		if s.Primary {
			_ = c.Call(ctx, "Emulation.setPrimaryScreen", Params{"screenId": s.ID}, nil)
		}
	}
	for _, s := range now {
		if !slices.ContainsFunc(layout.Screens, func(original screen) bool { return original.ID == s.ID }) {
			_ = c.Call(ctx, "Emulation.removeScreen", Params{"screenId": s.ID}, nil)
		}
	}
	for _, s := range layout.Screens {
		_ = c.Call(ctx, "Emulation.updateScreen", Params{
			"screenId": s.ID, "left": s.Left, "top": s.Top, "width": int(float64(s.Width) * s.Scale), "height": int(float64(s.Height) * s.Scale),
			"workAreaInsets":   Params{"top": 0, "left": 0, "bottom": 0, "right": 0},
			"devicePixelRatio": s.Scale, "rotation": s.Orientation.Angle, "colorDepth": s.ColorDepth, "label": s.Label,
		}, nil)
	}
	if now, err = c.screens(ctx); err == nil && !slices.Equal(now, layout.Screens) {
		return errScreensChanged
	}
	return err
}
