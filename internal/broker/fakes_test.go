package broker_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/offstage-dev/offstage/internal/broker"
	"github.com/offstage-dev/offstage/internal/browser"
	"github.com/offstage-dev/offstage/internal/desktop"
	"github.com/offstage-dev/offstage/internal/desktop/drive"
	"github.com/offstage-dev/offstage/internal/desktop/picture"
	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/internal/system/proc"
	"github.com/offstage-dev/offstage/protocol"
)

var errInjected = errors.New("injected failure")

// recorder records the broker's calls to the fakes, as lines such as "allocator.Start ada", and injects faults into them.
// Its methods select calls by a prefix of that line.
type recorder struct {
	mu     sync.Mutex
	calls  []string
	faults map[string]func(context.Context) error
}

// call records a call, and applies the fault that matches it, if there is one.
func (r *recorder) call(ctx context.Context, words ...any) error {
	line := strings.TrimSpace(fmt.Sprintln(words...))
	r.mu.Lock()
	r.calls = append(r.calls, line)
	faults := maps.Clone(r.faults)
	r.mu.Unlock()
	for prefix, fault := range faults {
		if strings.HasPrefix(line, prefix) {
			return fault(ctx)
		}
	}
	return nil
}

// inject makes the matching calls run fault and return its result, until remove is called.
func (r *recorder) inject(prefix string, fault func(context.Context) error) (remove func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.faults[prefix] = fault
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.faults, prefix)
	}
}

func (r *recorder) matching(prefix string) []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.calls), func(line string) bool { return !strings.HasPrefix(line, prefix) })
}

// fakeStore injects faults into a store in memory.
type fakeStore struct {
	*recorder
	mu     sync.Mutex
	memory broker.Store
}

func (s *fakeStore) Load(ctx context.Context) (lease.Stored, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.memory.Load(ctx)
}

func (s *fakeStore) Commit(ctx context.Context, writes []lease.Write) error {
	if err := s.call(ctx, "store.Commit", len(writes)); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.memory.Commit(ctx, writes)
}

// nameOf identifies a browser in the recorded calls.
func nameOf(s browser.Surface) string { return cmp.Or(s.Profile, "throwaway") }

// fakeAllocator's browsers outlive the broker, as real ones do.
type fakeAllocator struct {
	*recorder
	host    browser.Host
	running sync.Map // from ID to browser.Surface
}

func (a *fakeAllocator) Start(ctx context.Context, s browser.Surface) (browser.Handle, error) {
	if err := a.call(ctx, "allocator.Start", nameOf(s)); err != nil {
		return browser.Handle{}, err
	}
	s.Handle = browser.Handle{Endpoint: "fake://" + s.ID, Ref: "ref"}
	a.running.Store(s.ID, s)
	return s.Handle, nil
}

func (a *fakeAllocator) Stop(ctx context.Context, s browser.Surface) error {
	err := a.call(ctx, "allocator.Stop", nameOf(s), s.Ref)
	if err == nil {
		a.running.Delete(s.ID)
	}
	return err
}

func (a *fakeAllocator) List(ctx context.Context) ([]browser.Surface, error) {
	err := a.call(ctx, "allocator.List")
	return a.browsers(), err
}

func (a *fakeAllocator) Close() { _ = a.call(context.Background(), "allocator.Close") }

func (a *fakeAllocator) HasOwnClipboard(s browser.Surface) bool { return s.Headless }

func (a *fakeAllocator) browsers() (all []browser.Surface) {
	for _, s := range a.running.Range {
		all = append(all, s.(browser.Surface))
	}
	return all
}

type fakeDriver struct {
	*recorder
	name string
}

func (d fakeDriver) FinishStart(ctx context.Context, s browser.Surface) (browser.Handle, error) {
	s.Socket = s.Endpoint + "/socket"
	return s.Handle, d.call(ctx, d.name+".FinishStart", nameOf(s))
}

func (fakeDriver) Warning(_ context.Context, s browser.Surface) string {
	if s.Locale == "" {
		return ""
	}
	return fmt.Sprintf("%s has no %s", s.Socket, s.Locale)
}

func (d fakeDriver) Check(ctx context.Context, s browser.Surface) error {
	return d.call(ctx, d.name+".Check", nameOf(s))
}

func (d fakeDriver) Reset(ctx context.Context, s browser.Surface, opts browser.ResetOptions) error {
	return d.call(ctx, d.name+".Reset", nameOf(s), fmt.Sprintf("%+v", opts))
}

func (d fakeDriver) Recover(ctx context.Context, s browser.Surface, _ browser.ResetOptions) ([]string, error) {
	return nil, d.call(ctx, d.name+".Recover", nameOf(s))
}

func (d fakeDriver) SaveCookies(ctx context.Context, s browser.Surface) error {
	return d.call(ctx, d.name+".SaveCookies", nameOf(s))
}

func (d fakeDriver) Picture(ctx context.Context, s browser.Surface, _ int) ([]byte, error) {
	return []byte("browser " + nameOf(s)), d.call(ctx, d.name+".Picture", nameOf(s))
}

// fakeDesktops has desktops that are empty, unless a test gives one a window.
type fakeDesktops struct {
	*recorder
	lost    func(name string, cause error)
	running sync.Map // from name to desktop.Spec
	windows sync.Map // from name to a channel that is closed when the window has gone
}

func (d *fakeDesktops) open(opts desktop.Options) (_ broker.Desktops, found []desktop.Found, _ error) {
	d.lost = opts.Lost
	for name, spec := range d.running.Range {
		found = append(found, desktop.Found{Name: name.(string), Spec: spec.(desktop.Spec)})
	}
	return d, found, nil
}

func (d *fakeDesktops) openWindow(name string) { d.windows.Store(name, make(chan struct{})) }

func (d *fakeDesktops) Prepare(ctx context.Context, name string, spec desktop.Spec) (map[string]string, error) {
	if err := d.call(ctx, "desktops.Prepare", name); err != nil {
		return nil, err
	}
	if _, dirty := d.windows.Load(name); dirty {
		return nil, desktop.ErrDirty
	}
	d.running.Store(name, spec)
	return map[string]string{"DISPLAY": "display of " + name}, nil
}

func (d *fakeDesktops) PrepareEarly(ctx context.Context, name string, spec desktop.Spec) (map[string]string, desktop.AwaitReady, error) {
	env, err := d.Prepare(ctx, name, spec)
	return env, func(ctx context.Context) error { return d.call(ctx, "desktops.AwaitReady", name) }, err
}

func (d *fakeDesktops) Windows(ctx context.Context, name string) (int, error) {
	err := d.call(ctx, "desktops.Windows", name)
	if _, dirty := d.windows.Load(name); dirty && err == nil {
		return 1, nil
	}
	return 0, err
}

func (d *fakeDesktops) AwaitEmpty(ctx context.Context, name string) error {
	err := d.call(ctx, "desktops.AwaitEmpty", name)
	if gone, dirty := d.windows.Load(name); dirty && err == nil {
		select {
		case <-gone.(chan struct{}):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return err
}

func (d *fakeDesktops) Clear(ctx context.Context, name string) error {
	if gone, dirty := d.windows.LoadAndDelete(name); dirty {
		close(gone.(chan struct{}))
	}
	return d.call(ctx, "desktops.Clear", name)
}

func (d *fakeDesktops) Remove(ctx context.Context, name string) error {
	d.running.Delete(name)
	return d.call(ctx, "desktops.Remove", name)
}

func (d *fakeDesktops) Picture(ctx context.Context, name string, _ int) ([]byte, error) {
	return []byte("desktop " + name), d.call(ctx, "desktops.Picture", name)
}

func (d *fakeDesktops) Retire(ctx context.Context, _ bool) []string {
	_ = d.call(ctx, "desktops.Retire")
	return nil
}

func (d *fakeDesktops) Close() { _ = d.call(context.Background(), "desktops.Close") }

func (*fakeDesktops) Settle()                            {}
func (*fakeDesktops) Check(context.Context, string) bool { return true }
func (*fakeDesktops) Keep(string, []proc.ID, time.Time)  {}
func (*fakeDesktops) Controls(context.Context, string) (drive.Controls, error) {
	return nil, errors.ErrUnsupported
}

func (d *fakeDesktops) Film(ctx context.Context, name string, film picture.Film) error {
	return picture.Poll(ctx, film, func(ctx context.Context) ([]byte, error) { return d.Picture(ctx, name, 0) })
}

func (*fakeDesktops) Log(context.Context, string, proc.OutputQuery) (proc.Excerpt, error) {
	return proc.Excerpt{}, desktop.ErrUnsupported
}

func (*fakeDesktops) Share(context.Context, string) (net.Conn, error) {
	return nil, errors.ErrUnsupported
}

// fakeGateway records only a Close that disconnects something, because the broker may close a route more than once.
type fakeGateway struct {
	*recorder
	routes sync.Map // from lease.ID to broker.Route
}

func (g *fakeGateway) Open(r broker.Route) (int, error) {
	g.routes.Store(r.Lease, r)
	return cmp.Or(r.Port, 7000+int(r.Lease)), g.call(context.Background(), "gateway.Open", r.Lease)
}

func (g *fakeGateway) Close(id lease.ID, why string) {
	if _, open := g.routes.LoadAndDelete(id); open {
		_ = g.call(context.Background(), "gateway.Close", id, why)
	}
}

func (g *fakeGateway) Switch(id lease.ID, to browser.Handle, why string) {
	_ = g.call(context.Background(), "gateway.Switch", id, to.Endpoint, why)
}

func (*fakeGateway) Describe(l lease.Record) *protocol.Browser {
	return &protocol.Browser{Surface: string(l.Surface), CDPURL: fmt.Sprintf("fake://%d/%s", l.CDPPort, l.Secret)}
}

func (g *fakeGateway) route(id int64) (broker.Route, bool) {
	stored, open := g.routes.Load(lease.ID(id))
	r, _ := stored.(broker.Route)
	return r, open
}

type fakeMeter struct{ *recorder }

func (fakeMeter) Saw(protocol.Event) {}

func (m fakeMeter) Answered(withBrowser bool, took time.Duration, refusal *protocol.Error) {
	_ = m.call(context.Background(), "meter.Answered", withBrowser, took, refusal == nil)
}

func (m fakeMeter) Started(kind string, took time.Duration, err error) {
	_ = m.call(context.Background(), "meter.Started", kind, took, err)
}

func (d fakeDriver) ListTabs(ctx context.Context, s browser.Surface) ([]string, error) {
	return []string{"http://" + s.ID}, d.call(ctx, "driver.ListTabs", s.ID)
}

func (d fakeDriver) OpenTabs(ctx context.Context, s browser.Surface, addresses []string) error {
	return d.call(ctx, "driver.OpenTabs", s.ID, addresses)
}
