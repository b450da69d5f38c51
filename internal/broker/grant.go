package broker

import (
	"fmt"
	"maps"
	"strconv"
	"strings"

	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/protocol"
)

func (b *Broker) openLease(e lease.Open) {
	done := make(chan struct{})
	b.opening[e.Lease.ID] = done
	b.background(func() lease.Event {
		defer close(done)
		return lease.Opened{Lease: e.Lease.ID, Err: b.folders.make(e.Lease)}
	})
}

// closeLease returns a channel that is closed when the lease's folder has gone.
func (b *Broker) closeLease(id lease.ID) <-chan struct{} {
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
			"OFFSTAGE_DIR":         b.folders.files(l.ID),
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
	return g, nil
}
