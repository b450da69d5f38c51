package broker

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/offstage-dev/offstage/internal/browser"
	"github.com/offstage-dev/offstage/internal/browser/spec"
	"github.com/offstage-dev/offstage/internal/desktop/session"
	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/internal/system/peer"
	"github.com/offstage-dev/offstage/protocol"
)

// Gateway connects holders to their browsers. The loop calls its methods, so they must not block.
type Gateway interface {
	// Open starts accepting the lease's CDP clients, and returns the lease's own port.
	Open(Route) (port int, err error)
	// Close disconnects the lease's clients, if it has any, before it returns.
	Close(id lease.ID, why string)
	// Switch points an on-demand lease's addresses at a browser, or at none if the handle is empty. It disconnects
	// the last browser's clients before it returns.
	Switch(id lease.ID, to browser.Handle, why string)
	Describe(lease.Record) *protocol.Browser
}

// Route holds what a Gateway needs to know to connect clients to a lease's browser.
type Route struct {
	Lease   lease.ID
	Secret  string
	Surface string
	Engine  spec.Engine
	browser.Handle
	// Port is the port that a restored lease had. For a new lease it is 0, and the gateway picks the next port in
	// its rotation, which starts after LastPort.
	Port, LastPort int
	// Guests, if not nil, returns who else may connect without the secret. It may block.
	Guests func() peer.Guests
	// KeepsPages, if not nil, reports whether the contexts that a client creates must outlast its connection. It may block.
	KeepsPages func() bool
	// Visit, if not nil, must be called when a client connects, and its result when that client disconnects. It may
	// block.
	Visit func() (leave func())
	// Connect is set for an on-demand lease, whose Handle is empty while it is parked. It must be called for each
	// request. It waits for the lease to have a browser, and keeps that browser in use until done is called.
	Connect func(context.Context) (done func(), err error)
	// Use, if not nil, must be called when a connected client begins a command or a download. It may block.
	Use func() (done func())
	// BeforeClosing, if not nil, must be called before a client's command or disconnection closes tabs. It may block.
	BeforeClosing func()
}

func (b *Broker) openLease(e lease.Open) {
	l, opened := e.Lease, lease.Opened{Lease: e.Lease.ID}
	surface, hasBrowser := b.machine.Surface(l.Surface)
	if (hasBrowser || l.OnDemand != nil) && l.Revoked == "" {
		route := Route{
			Lease: l.ID, Secret: l.Secret, Surface: string(l.Surface), Handle: toSurface(surface).Handle, Port: l.CDPPort, LastPort: e.LastCDPPort,
			Visit: b.visitor(l), Guests: b.guests(l.ID), Engine: l.Engine,
		}
		route.BeforeClosing = func() { b.films.beforeClosing(e.Lease.ID) }
		if l.OnDemand != nil {
			route.Connect = func(ctx context.Context) (func(), error) { return b.UseBrowser(ctx, l.ID) }
		}
		if l.OnDemand != nil || l.Open {
			route.Use = func() func() { return b.use(l.ID, true) }
		}
		route.KeepsPages = func() bool { return b.keepsPages(l.ID) }
		opened.CDPPort, opened.Err = b.opts.Gateway.Open(route)
	}
	done := make(chan struct{})
	b.opening[l.ID] = done
	b.background(func() lease.Event {
		defer close(done)
		opened.Err = errors.Join(opened.Err, b.folders.make(l))
		if hasBrowser {
			b.redirectDownloads(l.ID, surface)
		}
		return opened
	})
}

// redirectDownloads makes a throwaway save its downloads in its lease's folder.
func (b *Broker) redirectDownloads(id lease.ID, s lease.SurfaceRecord) {
	if d, ok := b.allocator.(browser.Downloader); ok && (s.Profile == "" || lease.IsPrivate(s.Profile)) {
		if err := d.DownloadUnder(string(s.ID), b.folders.of(id)); err != nil {
			b.log.Printf("the downloads of lease %d will stay in its browser's own folder: %v", id, err)
		}
	}
}

// closeLease returns a channel that is closed when the lease's folder has gone.
func (b *Broker) closeLease(id lease.ID) <-chan struct{} {
	b.opts.Gateway.Close(id, "the lease has ended")
	opened, removed := b.opening[id], make(chan struct{})
	delete(b.opening, id)
	delete(b.reopening, id)
	delete(b.unparked, id)
	b.workers.Go(func() {
		defer close(removed)
		<-opened
		b.removeFolder(id)
	})
	return removed
}

func (b *Broker) removeFolder(id lease.ID) {
	if err := b.folders.remove(id); err != nil {
		b.log.Printf("cannot remove the folder of lease %d: %v", id, err)
	}
}

// grant converts the machine's reply to the Grant that a client receives.
func (b *Broker) grant(l *lease.Record, err error) (protocol.Grant, error) {
	if err != nil {
		return protocol.Grant{}, err
	}
	g := protocol.Grant{
		Lease: int64(l.ID), Slot: l.Slot, Desktop: l.Desktop, Ports: append([]int{}, l.Ports...), Warnings: l.Warnings, Starting: l.Starting,
		Open: l.Open,
	}
	if l.HasAddresses() {
		g.Browser = b.opts.Gateway.Describe(*l)
	}
	g.Env = Variables(g, b.folders.of(l.ID))
	g.Env["OFFSTAGE_LEASE_PORTS"] = strings.Trim(fmt.Sprint(l.Ports), "[]")
	maps.Copy(g.Env, l.Env)
	if warning := g.Env[session.Warning]; warning != "" {
		delete(g.Env, session.Warning)
		g.Warnings = append(slices.Clip(g.Warnings), warning)
	}
	if len(l.Ports) > 0 {
		g.Port = l.Ports[0]
	}
	if l.Log {
		g.Log = b.folders.log(l.ID)
	}
	return g, nil
}

// Variables returns the environment variables that every lease has, local or remote, and those of its browser. The
// dir parameter is the lease's folder.
func Variables(g protocol.Grant, dir string) map[string]string {
	g.Env = map[string]string{
		"OFFSTAGE_LEASE": fmt.Sprint(g.Lease), "OFFSTAGE_SLOT": strconv.Itoa(g.Slot), "OFFSTAGE_DESKTOP": g.Desktop, "OFFSTAGE_DIR": dir,
	}
	if g.Browser != nil {
		maps.Copy(g.Env, browser.Variables(*g.Browser))
	}
	return g.Env
}
