// Package hollow runs a real broker in this process with fake browsers. It is for fuzzing, and for benchmarks with more
// browsers than one machine could run.
package hollow

import (
	"context"
	"net/url"
	"path/filepath"
	"sync"

	"github.com/offstage-dev/offstage/internal/broker"
	"github.com/offstage-dev/offstage/internal/broker/logfile"
	"github.com/offstage-dev/offstage/internal/browser"
	"github.com/offstage-dev/offstage/internal/browser/devtools"
	"github.com/offstage-dev/offstage/internal/browser/spec"
	"github.com/offstage-dev/offstage/internal/daemon/metrics"
	"github.com/offstage-dev/offstage/internal/desktop"
	"github.com/offstage-dev/offstage/internal/server/cdp"
	"github.com/offstage-dev/offstage/internal/server/httpd"
	"github.com/offstage-dev/offstage/internal/system/home"
)

// Open starts a broker with its files in dir. The caller needs to set only opts.Rules and opts.Store.
func Open(dir string, opts broker.Options) (*broker.Broker, *cdp.Gateway, error) {
	_, ports := httpd.OwnPorts(httpd.Ports{})
	gateway := cdp.New(&url.URL{Scheme: "http", Host: "127.0.0.1:1"}, ports)
	opts.Paths = home.Paths{Runtime: dir, State: dir, Data: dir}
	opts.Log, opts.Gateway, opts.Meter = &logfile.Log{}, gateway, metrics.New()
	opts.Rules.Scrubs = desktop.Scrubs
	opts.Desktops = func(o desktop.Options) (broker.Desktops, []desktop.Found, error) {
		o.XvfbPath = filepath.Join(dir, "no-xvfb")
		return desktop.Open(o)
	}
	opts.Driver = func(spec.Spec) browser.Driver { return devtools.Driver{} }
	opts.Allocator = func(browser.Host) (browser.Allocator, error) { return &allocator{}, nil }
	b, err := broker.Open(opts)
	return b, gateway, err
}

// allocator is a fake whose operations all succeed immediately.
type allocator struct{ surfaces sync.Map }

func (a *allocator) Start(_ context.Context, s browser.Surface) (browser.Handle, error) {
	a.surfaces.Store(s.ID, s)
	return browser.Handle{Socket: "ws://"}, nil
}

func (a *allocator) Stop(_ context.Context, s browser.Surface) error {
	a.surfaces.Delete(s.ID)
	return nil
}

func (a *allocator) List(context.Context) (all []browser.Surface, _ error) {
	for _, s := range a.surfaces.Range {
		all = append(all, s.(browser.Surface))
	}
	return all, nil
}

func (a *allocator) Close() {}
