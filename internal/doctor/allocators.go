package doctor

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/url"
	"runtime"
	"strings"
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
	case config.Docker:
		e.checkDocker(ctx, s.Docker)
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

// checkDocker tries an engine's socket, for which the usual trouble is permission.
func (e *exam) checkDocker(ctx context.Context, s config.DockerSettings) {
	path, isSocket := strings.CutPrefix(cmp.Or(s.Host, "unix:///var/run/docker.sock"), "unix://")
	if !isSocket || runtime.GOOS == "windows" {
		return
	}
	conn, err := new(net.Dialer).DialContext(ctx, "unix", path)
	if err == nil {
		_ = conn.Close()
	} else {
		err = fmt.Errorf("%w; start the engine, see that you may use it, or name another with DOCKER_HOST", err)
	}
	e.need("docker", path, err)
}
