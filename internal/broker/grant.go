package broker

import (
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"

	"github.com/offstage-dev/offstage/internal/browser"
	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/protocol"
)

// Gateway leads holders to their browsers. The loop calls it, so it must not block.
type Gateway interface {
	// Open returns the lease's own port.
	Open(Way) (port int, err error)
	// Close cuts the lease's clients, if it has any, before it returns.
	Close(id lease.ID, why string)
	Describe(lease.Record) *protocol.Browser
}

// Way is what a Gateway needs to know of a lease.
type Way struct {
	Lease   lease.ID
	Secret  string
	Surface string
	browser.Handle
	// Port is the one that a restored lease had. The first of any others gets the next after LastPort.
	Port, LastPort int
	// Visit, if there is one, is to be told of each client as it comes and leaves. It may block.
	Visit func() (leave func())
}

func (b *Broker) openLease(e lease.Open) {
	l, opened := e.Lease, lease.Opened{Lease: e.Lease.ID}
	if surface, ok := b.machine.Surface(l.Surface); ok && l.Revoked == "" {
		opened.CDPPort, opened.Err = b.opts.Gateway.Open(Way{
			Lease: l.ID, Secret: l.Secret, Surface: string(l.Surface), Handle: toSurface(surface).Handle, Port: l.CDPPort, LastPort: e.LastCDPPort,
			Visit: b.visitor(l),
		})
	}
	done := make(chan struct{})
	b.opening[l.ID] = done
	b.background(func() lease.Event {
		defer close(done)
		opened.Err = errors.Join(opened.Err, b.folders.make(l))
		return opened
	})
}

// closeLease returns a channel that is closed when the lease's folder has gone.
func (b *Broker) closeLease(id lease.ID) <-chan struct{} {
	b.opts.Gateway.Close(id, "the lease has ended")
	opened, removed := b.opening[id], make(chan struct{})
	delete(b.opening, id)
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

// grant turns the machine's answer into a client's.
func (b *Broker) grant(l *lease.Record, err error) (protocol.Grant, error) {
	if err != nil {
		return protocol.Grant{}, err
	}
	g := protocol.Grant{
		Lease: int64(l.ID), Slot: l.Slot, Desktop: l.Desktop, Ports: append([]int{}, l.Ports...),
		Env: map[string]string{
			"OFFSTAGE_LEASE":       fmt.Sprint(l.ID),
			"OFFSTAGE_SLOT":        strconv.Itoa(l.Slot),
			"OFFSTAGE_DESKTOP":     l.Desktop,
			"OFFSTAGE_DIR":         b.folders.of(l.ID),
			"OFFSTAGE_LEASE_PORTS": strings.Trim(fmt.Sprint(l.Ports), "[]"),
		},
	}
	maps.Copy(g.Env, l.Env)
	if len(l.Ports) > 0 {
		g.Port = l.Ports[0]
	}
	if l.Log {
		g.Log = b.folders.log(l.ID)
	}
	if l.Surface != "" {
		setBrowser(&g, b.opts.Gateway.Describe(*l))
	}
	return g, nil
}

func setBrowser(g *protocol.Grant, b *protocol.Browser) {
	g.Browser = b
	g.Env["OFFSTAGE_CDP_URL"], g.Env["OFFSTAGE_CDP_WS"], g.Env["OFFSTAGE_CDP_ADDR"] = b.CDPURL, b.WSURL, b.CDPAddr
}
