package devtools

import (
	"cmp"
	"context"
	"slices"
	"time"
)

// pollInterval is the interval at which the browser is polled while it does something in the background.
const pollInterval = 5 * time.Millisecond

// Tidy replaces all of the browser's tabs with one blank tab, and keeps its logins. It does not move or resize windows,
// so it is suitable for a browser that the broker did not start.
//
// Settings that a client made through its own connection do not need to be undone: Chromium drops download settings,
// certificate overrides, emulation and tracing when the connection closes.
func (c *Conn) Tidy(ctx context.Context) error {
	// The new tab comes first, because some browsers exit with their last tab.
	fresh, err := c.NewTab(ctx)
	if err != nil {
		return err
	}
	return c.keepOnly(ctx, fresh)
}

// Reset is like Tidy, for a browser that the broker started. It also restores the layout and, if clipboard is true,
// empties the clipboard.
func (c *Conn) Reset(ctx context.Context, layout Layout, clipboard bool) error {
	if err := c.restoreScreens(ctx, layout); err != nil {
		return err
	}
	fresh, err := c.NewTab(ctx)
	if err != nil {
		return err
	}
	// A new window is slower than a new tab, but it is the surest way out of every window state.
	if w, err := c.windowOf(ctx, fresh); err != nil || w.Bounds != layout.Window {
		if fresh, err = c.OpenTab(ctx, Params{"url": "about:blank", "newWindow": true}); err != nil {
			return err
		}
		c.restoreWindow(ctx, fresh, layout)
	}
	if err := c.keepOnly(ctx, fresh); err != nil || !clipboard {
		return err
	}
	return c.emptyClipboard(ctx, fresh)
}

// ResetKeepingTabs is like Reset, but leaves tabs and contexts open. It is for a retained browser, whose login may be
// held in them.
func (c *Conn) ResetKeepingTabs(ctx context.Context, layout Layout, clipboard bool) error {
	screensErr := c.restoreScreens(ctx, layout)
	tabs, err := c.Tabs(ctx)
	if err != nil {
		return err
	}
	for _, tab := range tabs {
		c.restoreWindow(ctx, tab.ID, layout)
	}
	if clipboard { // in a tab of our own, because a site would see the copy event
		scratch, err := c.OpenTab(ctx, Params{"url": "about:blank", "background": true})
		if err != nil {
			return err
		}
		if err := cmp.Or(c.emptyClipboard(ctx, scratch), c.closeTabs(ctx, func(t Tab) bool { return t.ID == scratch })); err != nil {
			return err
		}
	}
	return screensErr
}

// keepOnly disposes of the extra contexts and the granted permissions, and closes every tab but one.
func (c *Conn) keepOnly(ctx context.Context, tab string) error {
	var contexts struct{ BrowserContextIDs []string }
	if err := c.Call(ctx, "Target.getBrowserContexts", nil, &contexts); err != nil {
		return err
	}
	for _, id := range contexts.BrowserContextIDs {
		_ = c.Call(ctx, "Target.disposeBrowserContext", Params{"browserContextId": id}, nil) // it may already be closing
	}
	_ = c.Call(ctx, "Browser.resetPermissions", nil, nil)
	return c.closeTabs(ctx, func(t Tab) bool { return t.ID != tab })
}

// closeTabs closes the tabs that match, and returns when they have gone. It lists the tabs repeatedly,
// because a page can open another as it closes.
func (c *Conn) closeTabs(ctx context.Context, match func(Tab) bool) error {
	for asked := map[string]bool{}; ; time.Sleep(pollInterval) {
		tabs, err := c.Tabs(ctx)
		if err != nil || !slices.ContainsFunc(tabs, match) {
			return err
		}
		for _, tab := range tabs {
			if match(tab) && !asked[tab.ID] {
				asked[tab.ID] = true
				_ = c.Call(ctx, "Target.closeTarget", Params{"targetId": tab.ID}, nil)
			}
		}
	}
}
