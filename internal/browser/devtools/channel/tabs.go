package channel

import (
	"context"
	"time"
)

// detachTimeout is how long the browser has to end a session.
const detachTimeout = 2 * time.Second

// Attach begins a session with a tab.
func (c *Conn) Attach(ctx context.Context, tab string) (session string, err error) {
	var attached struct{ SessionID string }
	err = c.Call(ctx, "Target.attachToTarget", Params{"targetId": tab, "flatten": true}, &attached)
	return attached.SessionID, err
}

// NewTab opens a blank tab, and returns its id.
func (c *Conn) NewTab(ctx context.Context) (string, error) {
	return c.OpenTab(ctx, Params{"url": "about:blank"})
}

// OpenTab opens a tab with the parameters of Target.createTarget, and returns its id.
func (c *Conn) OpenTab(ctx context.Context, params Params) (string, error) {
	var tab struct {
		ID string `json:"targetId"`
	}
	err := c.Call(ctx, "Target.createTarget", params, &tab)
	if err == nil && params["background"] != true {
		// Chromium gives a blank tab's focus to the address bar and leaves it there, so pages would get no focus events.
		_ = c.CallTab(ctx, tab.ID, "Page.bringToFront", nil, nil)
	}
	return tab.ID, err
}

// CallTab sends one command to a tab, in a session of its own.
func (c *Conn) CallTab(ctx context.Context, tab, method string, params Params, result any) error {
	session, err := c.Attach(ctx, tab)
	if err != nil {
		return err
	}
	defer c.Detach(ctx, session)
	return c.CallIn(ctx, session, method, params, result)
}

// Detach ends a session, even if ctx has run out.
func (c *Conn) Detach(ctx context.Context, session string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), detachTimeout)
	defer cancel()
	_ = c.Call(ctx, "Target.detachFromTarget", Params{"sessionId": session}, nil)
}
