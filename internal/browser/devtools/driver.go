package devtools

import (
	"context"
	"fmt"

	"github.com/offstage-dev/offstage/internal/browser"
)

// Driver is the [browser.Driver] for Chromium. Each call makes its own connection.
type Driver struct{}

// FinishStart records the browser's own WebSocket and, if it has a profile, its version and layout.
func (Driver) FinishStart(ctx context.Context, s browser.Surface) (_ browser.Handle, err error) {
	h := s.Handle
	// Only a profile's browser is reset for another holder, or lent to PDPP, which asks for the version.
	if h.Socket, err = SocketURL(ctx, h.Address()); err != nil || s.Profile == "" {
		return h, err
	}
	h.Version = version(ctx, h.Socket)
	h.Layout = ReadLayout(ctx, h.Socket, s.Headless)
	return h, ctx.Err()
}

// Warning reports a locale for which the browser has no translation.
func (Driver) Warning(ctx context.Context, s browser.Surface) string {
	if s.Locale == "" {
		return ""
	}
	return localeWarning(ctx, s.Address(), s.Locale)
}

// Check implements [browser.Driver].
func (Driver) Check(ctx context.Context, s browser.Surface) error {
	return With(ctx, s.Address(), (*Conn).Check)
}

// Reset implements [browser.Driver].
func (Driver) Reset(ctx context.Context, s browser.Surface, opts browser.ResetOptions) error {
	return With(ctx, s.Address(), func(c *Conn, ctx context.Context) error {
		if !opts.Layout {
			return c.Tidy(ctx)
		}
		return c.Reset(ctx, ParseLayout(s.Layout), opts.Clipboard)
	})
}

// Recover implements [browser.Driver].
func (Driver) Recover(ctx context.Context, s browser.Surface, opts browser.ResetOptions) (repairs []string, err error) {
	err = With(ctx, s.Address(), func(c *Conn, ctx context.Context) error {
		repaired, err := c.Unstick(ctx)
		for tab, repair := range repaired {
			repairs = append(repairs, fmt.Sprintf("tab %q did not answer, so %s", tab, repair))
		}
		if err != nil || !opts.Layout {
			return err
		}
		return c.ResetKeepingTabs(ctx, ParseLayout(s.Layout), opts.Clipboard)
	})
	return repairs, err
}

// SaveCookies implements [browser.Driver].
func (Driver) SaveCookies(ctx context.Context, s browser.Surface) error {
	return With(ctx, s.Address(), (*Conn).SaveCookies)
}

// Cookies returns the cookies of the browser at endpoint.
func (Driver) Cookies(ctx context.Context, endpoint string) (cookies []Params, err error) {
	err = With(ctx, endpoint, func(c *Conn, ctx context.Context) (err error) {
		cookies, err = c.Cookies(ctx)
		return err
	})
	return cookies, err
}

// SetCookies adds cookies to the browser at endpoint.
func (Driver) SetCookies(ctx context.Context, endpoint string, cookies []Params) error {
	return With(ctx, endpoint, func(c *Conn, ctx context.Context) error { return c.SetCookies(ctx, cookies) })
}

// Picture implements [browser.Driver].
func (Driver) Picture(ctx context.Context, s browser.Surface, width int) ([]byte, error) {
	return Picture(ctx, s.Endpoint, s.Address(), "", width)
}

// version returns the browser's name and version, as in "Chrome/156.0.1.2", or "" if it does not say.
func version(ctx context.Context, endpoint string) string {
	var reply struct{ Product string }
	_ = With(ctx, endpoint, func(c *Conn, ctx context.Context) error { return c.Call(ctx, "Browser.getVersion", nil, &reply) })
	return reply.Product
}
