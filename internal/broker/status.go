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

// countTimeout is how long status waits for a desktop to report its number of windows.
const countTimeout = 2 * time.Second

func (a *Access) readStatus(ctx context.Context) (protocol.Status, error) {
	var v lease.View
	ran := a.b.doAndWait(func() {
		v = a.b.machine.View(a.caller)
		v.Connections = []protocol.Connection{}
		for _, id := range slices.Sorted(maps.Keys(a.b.sessions)) {
			if s := a.b.sessions[id]; a.caller.Sees(s.as.caller.Name) {
				v.Connections = append(v.Connections, protocol.Connection{Connection: int64(id), PID: s.pid, Client: s.name})
			}
		}
	})
	if !ran {
		return protocol.Status{}, lease.ErrStopping
	}
	v.Broker = a.Info()
	now := time.Now()
	if v.Broker.Now, v.Broker.NowAt = now.Format(protocol.TimeLayout), now; a.caller.IsAdmin() {
		v.Broker.Problems = a.b.problems()
	}
	for _, leases := range [][]protocol.Lease{v.Leases, v.BrowserLeases} {
		for i, l := range leases {
			if v.Logged[l.Lease] && a.caller.IsAdmin() {
				leases[i].Log = a.b.folders.log(lease.ID(l.Lease))
			}
		}
	}
	a.b.branches.fill(v.Leases, v.BrowserLeases)
	a.b.countWindows(ctx, v)
	return v.Status, nil
}

func (b *Broker) countWindows(ctx context.Context, v lease.View) {
	ctx, cancel := context.WithTimeout(ctx, countTimeout)
	defer cancel()
	var counts sync.WaitGroup
	for i := range v.Slots {
		counts.Go(func() {
			windows, _ := b.desktops.Windows(ctx, v.Slots[i].Desktop) // as in tbbroker, a failed count is 0
			v.SetWindows(i, windows)
		})
	}
	counts.Wait()
}

func (b *Broker) problems() (problems []string) {
	if err := b.journal.problem(); err != nil {
		problems = append(problems, err.Error())
	}
	if store, ok := b.opts.Store.(interface{ Notice() string }); ok && store.Notice() != "" {
		problems = append(problems, store.Notice())
	}
	if err := b.log.Err(); err != nil {
		problems = append(problems, fmt.Sprintf("the log cannot be written: %v", err))
	}
	if r, w, err := os.Pipe(); err != nil { // this needs two descriptors, as the last one is reserved for refusing clients
		problems = append(problems, fmt.Sprintf("the broker is out of file descriptors; raise its limit (ulimit -n): %v", err))
	} else {
		_, _ = r.Close(), w.Close()
	}
	return problems
}
