// Package static is the allocator that lends a single browser, which is started and stopped outside offstage.
package static

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"time"

	"github.com/offstage-dev/offstage/internal/browser"
	"github.com/offstage-dev/offstage/internal/browser/devtools"
	"github.com/offstage-dev/offstage/internal/browser/tether"
)

const tidyTimeout = 10 * time.Second

// Allocator is a [browser.Allocator] that only connects to the browser and disconnects from it.
type Allocator struct {
	*tether.Set
	endpoint string
}

// Open returns an Allocator for the browser at a CDP endpoint.
func Open(endpoint string, host browser.Host) *Allocator {
	return &Allocator{Set: tether.New(host, func(context.Context) bool { return true }), endpoint: endpoint}
}

// Start connects to the browser.
func (a *Allocator) Start(ctx context.Context, s browser.Surface) (handle browser.Handle, err error) {
	if s.Endpoint, err = byAddress(ctx, a.endpoint); err == nil {
		handle, err = a.Add(ctx, s)
	}
	if err != nil {
		err = fmt.Errorf("%w; does one run at --static-endpoint, with --remote-debugging-port?", err)
	}
	return handle, err
}

// byAddress replaces the host name in an endpoint such as http://chrome:9222 with an IP address, because Chromium
// refuses requests whose Host header is a name.
func byAddress(ctx context.Context, endpoint string) (string, error) {
	u, err := url.Parse(endpoint)
	if err != nil || u.Scheme != "http" || u.Port() == "" { // probably a reverse proxy, which may route by host name
		return endpoint, err
	}
	conn, err := (&net.Dialer{}).DialContext(ctx, "tcp", u.Host)
	if err != nil {
		return "", devtools.Unreachable(err)
	}
	defer conn.Close()
	u.Host = conn.RemoteAddr().String()
	return u.String(), nil
}

// Stop closes any tabs that the last holder left, and disconnects. The browser keeps running.
func (a *Allocator) Stop(ctx context.Context, s browser.Surface) error {
	if s.Untidy {
		if err := tidy(ctx, s.Socket); err != nil {
			return fmt.Errorf("its last holder's tabs cannot be closed; restart the browser: %w", err)
		}
	}
	a.Remove(s.ID)
	return nil
}

func tidy(ctx context.Context, socket string) error {
	ctx, cancel := context.WithTimeout(ctx, tidyTimeout)
	defer cancel()
	conn, err := devtools.Dial(ctx, socket)
	if err != nil {
		return ctx.Err() // a timeout means that the browser hangs; otherwise it has exited, and its tabs are gone
	}
	defer conn.Close()
	return conn.Tidy(ctx)
}
