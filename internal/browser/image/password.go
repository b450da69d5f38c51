package image

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"sync"

	"github.com/offstage-dev/offstage/internal/browser"
	"github.com/offstage-dev/offstage/internal/browser/devtools"
)

// PasswordVariable holds the password of a container's CDP port. Each container gets its own, because other users of
// the machine and other containers may be able to connect to that port. The password travels as HTTP basic
// authentication, which an image that knows nothing of it ignores.
const PasswordVariable = "OFFSTAGE_CDP_PASSWORD" //nolint:gosec // it is only a name

// Endpoint returns the CDP endpoint of a container at address. A container from an earlier release has no password.
func Endpoint(address, password string) string {
	endpoint := url.URL{Scheme: "http", Host: address}
	if password != "" {
		endpoint.User = url.UserPassword("offstage", password)
	}
	return endpoint.String()
}

var errOpen = errors.New("the browser image does not check " + PasswordVariable + ", so whoever can connect to a container " +
	"can control its browser; if the image is offstage's own, build it again from deploy/browser")

// PasswordCheck finds out whether an allocator's image checks its password. Its zero value is ready to use.
type PasswordCheck struct{ once sync.Once }

// Check is given a browser that has just started. If the image ignores the password, it returns an error for a member's
// browser, from which other users' browsers could be controlled. For any other, it logs one warning.
func (c *PasswordCheck) Check(ctx context.Context, s browser.Surface, logf func(string, ...any)) error {
	if s.Confined && answersAnybody(ctx, s.Endpoint) {
		return fmt.Errorf("a member cannot have a browser without --trust-members, because %w", errOpen)
	}
	c.once.Do(func() {
		if answersAnybody(ctx, s.Endpoint) {
			logf("%v", errOpen)
		}
	})
	return nil
}

func answersAnybody(ctx context.Context, endpoint string) bool {
	bare, err := url.Parse(endpoint)
	if err == nil {
		bare.User = nil
		_, err = devtools.SocketURL(ctx, bare.String())
	}
	return err == nil
}
