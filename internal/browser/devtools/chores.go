package devtools

import (
	"context"
	"errors"
	"slices"
	"time"
)

// Tab is a page target.
type Tab struct {
	ID    string `json:"targetId"`
	Type  string `json:"type"`
	URL   string `json:"url"`
	Title string `json:"title"`
}

// Tabs lists the browser's pages.
func (c *Conn) Tabs(ctx context.Context) ([]Tab, error) {
	var all struct{ TargetInfos []Tab }
	err := c.Call(ctx, "Target.getTargets", nil, &all)
	return slices.DeleteFunc(all.TargetInfos, func(t Tab) bool { return t.Type != "page" }), err
}

// NewTab opens a blank tab, and returns its id.
func (c *Conn) NewTab(ctx context.Context) (string, error) {
	var tab Tab
	err := c.Call(ctx, "Target.createTarget", Params{"url": "about:blank"}, &tab)
	return tab.ID, err
}

// With connects to the browser at an endpoint for the length of one chore.
func With(ctx context.Context, endpoint string, chore func(*Conn, context.Context) error) error {
	c, err := Dial(ctx, endpoint)
	if err != nil {
		return err
	}
	defer c.Close()
	return chore(c, ctx)
}

// Check shows that the browser answers, and gives it a tab if it has none.
func (c *Conn) Check(ctx context.Context) error {
	tabs, err := c.Tabs(ctx)
	if err == nil && len(tabs) == 0 {
		_, err = c.NewTab(ctx)
	}
	return err
}

// Tidy leaves the browser with its logins and one fresh tab.
func (c *Conn) Tidy(ctx context.Context) error {
	// First, as some browsers end with their last tab.
	fresh, err := c.NewTab(ctx)
	if err != nil {
		return err
	}
	var contexts struct{ BrowserContextIDs []string }
	if err := c.Call(ctx, "Target.getBrowserContexts", nil, &contexts); err != nil {
		return err
	}
	for _, id := range contexts.BrowserContextIDs {
		_ = c.Call(ctx, "Target.disposeBrowserContext", Params{"browserContextId": id}, nil) // it may be going already
	}
	_ = c.Call(ctx, "Browser.resetPermissions", nil, nil)
	// A page can open another as it closes, so go on until none is left.
	for asked := map[string]bool{fresh: true}; ; time.Sleep(5 * time.Millisecond) {
		tabs, err := c.Tabs(ctx)
		if err != nil || len(tabs) == 1 && tabs[0].ID == fresh {
			return err
		}
		for _, tab := range tabs {
			if !asked[tab.ID] {
				asked[tab.ID] = true
				_ = c.Call(ctx, "Target.closeTarget", Params{"targetId": tab.ID}, nil)
			}
		}
	}
}

// Quit closes the browser as its user would, which writes out its cookies as a
// signal does not. It returns when the browser has hung up, which is a little before it has gone.
func (c *Conn) Quit(ctx context.Context) error {
	if err := c.Call(ctx, "Browser.close", nil, nil); err != nil && !errors.Is(err, ErrClosed) {
		return err
	}
	select {
	case <-c.done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Cookies are a browser's, in the form that another can be given them.
type Cookies []Params

// Cookies reads all of the browser's, session cookies too.
func (c *Conn) Cookies(ctx context.Context) (Cookies, error) {
	var all struct{ Cookies Cookies }
	err := c.Call(ctx, "Storage.getCookies", nil, &all)
	for _, cookie := range all.Cookies {
		if cookie["session"] == true {
			delete(cookie, "expires") // it is -1, which would be taken as long past
		}
	}
	return all.Cookies, err
}

// SetCookies gives the browser cookies. One that it refuses does not cost the others.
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
