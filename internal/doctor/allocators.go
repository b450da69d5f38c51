package doctor

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/url"
	"time"

	"github.com/offstage-dev/offstage/internal/browser/chromium"
	"github.com/offstage-dev/offstage/internal/config"
)

const browsers = "--browser and --profile"

// checkAllocator checks what the chosen allocator needs. Somebody who chose none may want no browser.
func (e *exam) checkAllocator(ctx context.Context, s config.Settings) {
	switch s.Allocator {
	case config.Local, "": // it is empty if the settings are faulty
		e.checkLocal(s)
	case config.Host:
		e.checkEndpoint(ctx, "host agent", s.HostEndpoint)
	case config.Static:
		e.checkEndpoint(ctx, "browser", s.StaticEndpoint)
	}
}

func (e *exam) checkEndpoint(ctx context.Context, subject, endpoint string) {
	u, err := url.Parse(endpoint)
	if err != nil || u.Host == "" { // the check of the settings has said why
		return
	}
	conn, err := (&net.Dialer{Timeout: 5 * time.Second}).DialContext(ctx, "tcp", net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), u.Scheme)))
	if err == nil {
		_ = conn.Close()
	}
	e.need(subject, u.Host+" takes connections", err)
}

func (e *exam) checkLocal(s config.Settings) {
	path, err := chromium.Find(s.BrowserPath)
	if err == nil && chromium.IsSnap(path) {
		err = fmt.Errorf("%s: %s", path, chromium.SnapAdvice)
	}
	e.want("browser", browsers, path, err)
}
