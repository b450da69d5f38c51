package drive

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Window is a program's main window or dialog. Its place and size leave out the window manager's frame.
type Window struct {
	ID        uint32 `json:"id"`
	Title     string `json:"title"`
	Class     string `json:"class"`
	PID       int    `json:"pid"`
	X         int    `json:"x"`
	Y         int    `json:"y"`
	Width     int    `json:"width"`
	Height    int    `json:"height"`
	Focused   bool   `json:"focused"`
	Minimized bool   `json:"minimized"`
}

// Matching returns the windows that a pattern names: the one with that id, or else those with that title, or else
// those whose title or class contains it, in any case. The empty pattern matches every window.
func Matching(windows []Window, pattern string) []Window {
	id, _ := strconv.ParseUint(pattern, 0, 32)
	contains := func(s string) bool { return strings.Contains(strings.ToLower(s), strings.ToLower(pattern)) }
	for _, matches := range []func(Window) bool{
		func(w Window) bool { return w.ID == uint32(id) },
		func(w Window) bool { return w.Title == pattern && pattern != "" },
		func(w Window) bool { return contains(w.Title) || contains(w.Class) },
	} {
		if found := slices.DeleteFunc(slices.Clone(windows), func(w Window) bool { return !matches(w) }); len(found) > 0 {
			return found
		}
	}
	return []Window{}
}

// AwaitWindows lists the windows until pick returns some of them, and returns those. It returns none and no error
// once limit has passed.
func AwaitWindows(ctx context.Context, d Desktop, limit time.Duration, pick func([]Window) []Window) ([]Window, error) {
	for deadline := time.Now().Add(limit); ; {
		windows, err := d.Windows(ctx)
		if err != nil {
			return nil, err
		}
		if windows = pick(windows); len(windows) > 0 || !time.Now().Before(deadline) {
			return windows, nil
		}
		select {
		case <-time.After(25 * time.Millisecond):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}
