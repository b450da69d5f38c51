package devtools

import (
	"context"
	"errors"
	"slices"
	"time"
)

// SaveCookies returns once the browser has written its cookies to disk. CDP has no command for that, but Chromium
// does it before it answers a request to delete cookies, so this asks it to delete those of a site that cannot exist.
func (c *Conn) SaveCookies(ctx context.Context) error {
	for {
		// The command applies to a tab's context. The browser handles it, so it works even if the page is stuck.
		tab, err := c.firstContextTab(ctx)
		if err != nil {
			return err
		}
		session, err := c.Attach(ctx, tab)
		if err == nil {
			err = c.CallIn(ctx, session, "Storage.clearDataForOrigin", Params{"origin": "https://offstage.invalid", "storageTypes": "cookies"}, nil)
		}
		if err == nil || errors.Is(err, ErrClosed) || ctx.Err() != nil {
			return err
		}
		time.Sleep(10 * time.Millisecond) // the tab was closing
	}
}

// firstContextTab returns a tab of the profile's own context, and opens one if there is none.
func (c *Conn) firstContextTab(ctx context.Context) (string, error) {
	tabs, err := c.ownTabs(ctx)
	if err != nil {
		return "", err
	} else if len(tabs) > 0 {
		return tabs[0].ID, nil
	}
	return c.NewTab(ctx)
}

// ownTabs lists the tabs of the profile's own context.
func (c *Conn) ownTabs(ctx context.Context) ([]Tab, error) {
	var others struct{ BrowserContextIDs []string }
	if err := c.Call(ctx, "Target.getBrowserContexts", nil, &others); err != nil {
		return nil, err
	}
	tabs, err := c.Tabs(ctx)
	return slices.DeleteFunc(tabs, func(t Tab) bool { return slices.Contains(others.BrowserContextIDs, t.Context) }), err
}

// Cookies holds a browser's cookies, in the form that SetCookies accepts.
type Cookies []Params

// Cookies returns all of the browser's cookies, including session cookies.
func (c *Conn) Cookies(ctx context.Context) (Cookies, error) {
	var all struct{ Cookies Cookies }
	err := c.Call(ctx, "Storage.getCookies", nil, &all)
	for _, cookie := range all.Cookies {
		if cookie["session"] == true {
			delete(cookie, "expires") // it is -1, which SetCookies would treat as already expired
		}
	}
	return all.Cookies, err
}

// SetCookies adds cookies to the browser. If the browser rejects a cookie, the others are still set.
func (c *Conn) SetCookies(ctx context.Context, cookies Cookies) error {
	if len(cookies) == 0 || c.Call(ctx, "Storage.setCookies", Params{"cookies": cookies}, nil) == nil {
		return nil
	}
	for _, cookie := range cookies {
		if err := c.Call(ctx, "Storage.setCookies", Params{"cookies": Cookies{cookie}}, nil); errors.Is(err, ErrClosed) || ctx.Err() != nil {
			return err
		}
	}
	return nil
}
