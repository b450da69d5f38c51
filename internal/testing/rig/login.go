package rig

import (
	"context"
	"time"

	"github.com/offstage-dev/offstage/internal/browser/devtools"
)

// LogIn simulates a login by setting a persistent cookie in the browser at a CDP endpoint.
func (r *Rig) LogIn(endpoint, user string) {
	r.t.Helper()
	cookie := devtools.Params{"name": "user", "value": user, "url": "http://shop.test/", "expires": time.Now().Add(24 * time.Hour).Unix()}
	Check(r.t, devtools.With(r.Context(), endpoint, func(c *devtools.Conn, ctx context.Context) error {
		return c.SetCookies(ctx, devtools.Cookies{cookie})
	}))
}

// User returns the user name that LogIn stored in a browser, or "" if there is none.
func (r *Rig) User(endpoint string) (user string) {
	r.t.Helper()
	Check(r.t, devtools.With(r.Context(), endpoint, func(c *devtools.Conn, ctx context.Context) error {
		cookies, err := c.Cookies(ctx)
		for _, cookie := range cookies {
			if cookie["name"] == "user" {
				user, _ = cookie["value"].(string)
			}
		}
		return err
	}))
	return user
}
