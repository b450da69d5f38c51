package broker

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/protocol"
)

// countPatience is how long status waits for a desktop that does not answer.
const countPatience = 2 * time.Second

// Info describes the broker itself.
func (b *Broker) Info() protocol.BrokerInfo { return b.opts.Info }

// Status says who has what, with windows counted afresh.
func (b *Broker) Status(ctx context.Context) (protocol.Status, error) {
	var v lease.View
	ran := b.doAndWait(func() {
		v = b.machine.View()
		v.Connections = []protocol.Connection{}
		for _, id := range slices.Sorted(maps.Keys(b.sessions)) {
			s := b.sessions[id]
			v.Connections = append(v.Connections, protocol.Connection{Connection: int64(id), PID: s.pid, Client: s.name})
		}
	})
	if !ran {
		return protocol.Status{}, lease.ErrStopping
	}
	v.Broker = b.opts.Info
	v.Broker.Now, v.Broker.Problems = time.Now().Format(protocol.TimeLayout), b.problems()
	for _, leases := range [][]protocol.Lease{v.Leases, v.BrowserLeases} {
		for i, l := range leases {
			if v.Logged[l.Lease] {
				leases[i].Log = b.folders.log(lease.ID(l.Lease))
			}
		}
	}
	b.countWindows(ctx, v)
	return v.Status, nil
}

func (b *Broker) countWindows(ctx context.Context, v lease.View) {
	ctx, cancel := context.WithTimeout(ctx, countPatience)
	defer cancel()
	var counts sync.WaitGroup
	for i := range v.Slots {
		counts.Go(func() {
			slot := &v.Slots[i]
			slot.Windows, _ = b.desktops.Windows(ctx, slot.Desktop) // as in tbbroker, a failed count is 0
			if slot.Windows > 0 && v.Unsettled[slot.Slot] {
				slot.State = protocol.SlotDirty
			}
		})
	}
	counts.Wait()
}

func (b *Broker) problems() (problems []string) {
	if err := b.journal.problem(); err != nil {
		problems = append(problems, err.Error())
	}
	if err := b.log.Err(); err != nil {
		problems = append(problems, fmt.Sprintf("the log cannot be written: %v", err))
	}
	if r, w, err := os.Pipe(); err != nil { // two, as the last one is kept for turning clients away
		problems = append(problems, fmt.Sprintf("the broker is out of file descriptors; raise its limit (ulimit -n): %v", err))
	} else {
		_, _ = r.Close(), w.Close()
	}
	return problems
}
