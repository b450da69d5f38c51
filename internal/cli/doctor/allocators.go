package doctor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/offstage-dev/offstage/internal/browser/chromium"
	"github.com/offstage-dev/offstage/internal/browser/firefox"
	"github.com/offstage-dev/offstage/internal/config"
)

const browsers = "--browser and --profile"

// checkAllocator checks what the selected allocator needs. With the default allocator a missing browser is
// not a fault, because the user may not want browsers.
func (e *checker) checkAllocator(ctx context.Context, s config.Settings) {
	switch s.Allocator {
	case config.Local, "": // it is empty if the settings are faulty
		e.checkLocal(ctx, s)
	case config.Host:
		e.checkEndpoint(ctx, "host agent", s.HostEndpoint)
	case config.Static:
		e.checkEndpoint(ctx, "browser", s.StaticEndpoint)
	case config.Docker:
		e.checkDocker(ctx, s.Docker)
	}
}

func (e *checker) checkEndpoint(ctx context.Context, subject, endpoint string) {
	u, err := url.Parse(endpoint)
	if err != nil || u.Host == "" { // the settings check has already reported this
		return
	}
	conn, err := (&net.Dialer{Timeout: 5 * time.Second}).DialContext(ctx, "tcp", net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), u.Scheme)))
	if err == nil {
		_ = conn.Close()
	}
	e.need(subject, u.Host+" takes connections", err)
}

func (e *checker) checkLocal(ctx context.Context, s config.Settings) {
	catalog := s.Rules.Catalog
	path, err := usableBrowser(ctx, s.BrowserPath, catalog.Args)
	e.want("browser", browsers, path, err)
	if !catalog.NoFirefox {
		found, err := usableFirefox(ctx, s.FirefoxPath)
		e.want("firefox", "--firefox", found, err)
	}
	for _, name := range slices.Sorted(maps.Keys(catalog.Presets)) {
		preset, path, err := catalog.Presets[name], path, err
		if strings.Contains(strings.ToLower(preset.Path), "firefox") {
			path, err = usableFirefox(ctx, preset.Path)
		} else if preset.Path != "" {
			path, err = usableBrowser(ctx, preset.Path, slices.Concat(catalog.Args, preset.Args))
		}
		for _, dir := range preset.Extensions {
			if _, missing := os.Stat(filepath.Join(dir, "manifest.json")); missing != nil {
				err = fmt.Errorf("%s is not an unpacked extension: %w", dir, missing)
			}
		}
		e.want("preset", "--preset "+name, name+": "+path, err)
	}
}

// usableFirefox returns the path and version of the Firefox that a lease would get.
func usableFirefox(ctx context.Context, configured string) (string, error) {
	path, err := firefox.Find(configured)
	if err != nil {
		return "", err
	}
	version, err := firefox.Version(ctx, path)
	return fmt.Sprintf("%s (%s)", path, version), err
}

// usableBrowser returns the browser that a lease would get.
func usableBrowser(ctx context.Context, configured string, args []string) (string, error) {
	paths, err := chromium.Find(configured)
	switch {
	case err != nil:
		return "", err
	case chromium.IsSnap(paths[0]):
		return "", fmt.Errorf("%s: %s", paths[0], chromium.SnapAdvice)
	case slices.Contains(args, "--no-sandbox"):
		return paths[0], nil
	}
	path, err := chromium.FirstWithSandbox(ctx, paths)
	if err != nil {
		return "", fmt.Errorf("%s: %w", paths[0], err)
	}
	return path, nil
}

// checkDocker connects to the engine's socket. The most common failure is a lack of permission.
func (e *checker) checkDocker(ctx context.Context, s config.DockerSettings) {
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
