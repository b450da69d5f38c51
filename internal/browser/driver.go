package browser

import "context"

// Driver controls running browsers of one engine, in that engine's own protocol. An Allocator decides where a browser
// runs, and a Driver does the work inside it.
//
// The broker sets the timeouts and retries. It calls the methods from many goroutines, but runs only one of Check,
// Reset, Recover, SaveCookies, ListTabs and OpenTabs at a time on the same browser.
type Driver interface {
	// FinishStart returns the handle that the allocator gave, with the fields that only the browser can supply. If it
	// fails, it still returns a handle with which the allocator can stop the browser.
	FinishStart(context.Context, Surface) (Handle, error)
	// Warning describes how a started browser falls short of its specification, or returns "" if it does not.
	Warning(context.Context, Surface) string
	// Check verifies that the browser responds, and opens a tab if it has none.
	Check(context.Context, Surface) error
	// Reset replaces the browser's tabs with a blank one for the next holder, and keeps its logins.
	Reset(context.Context, Surface, ResetOptions) error
	// Recover is like Reset for a retained browser. It keeps the tabs, which may hold the login, and repairs those that
	// do not respond. It returns a sentence about each repair, even if it then fails.
	Recover(context.Context, Surface, ResetOptions) (repairs []string, err error)
	// SaveCookies returns once the browser has written its cookies to disk.
	SaveCookies(context.Context, Surface) error
	// ListTabs returns the addresses that are open and can be opened again, with the front tab's first.
	ListTabs(context.Context, Surface) ([]string, error)
	// OpenTabs opens the addresses that ListTabs returned, in a browser that has only a blank tab.
	OpenTabs(ctx context.Context, s Surface, addresses []string) error
	// Picture returns a PNG of the front tab. If width is not 0, it returns a PNG or JPEG of about that width.
	Picture(ctx context.Context, s Surface, width int) ([]byte, error)
}

// ResetOptions say what a Driver may change besides a browser's tabs.
type ResetOptions struct {
	// Layout restores the windows and screens that the browser started with.
	Layout bool
	// Clipboard empties the clipboard. It has no effect without Layout.
	Clipboard bool
}
