package broker

import (
	"context"
	"runtime"
	"sync"

	"github.com/offstage-dev/offstage/internal/util/text"
	"github.com/offstage-dev/offstage/protocol"
)

// largeStatus is the size of a reply from which a status is followed by a garbage collection.
const largeStatus = 4 << 20

// snapshots builds one status at a time, because the status of a long queue takes megabytes. All of a user's callers that
// arrive while one is being built share the next, so no caller gets a status that is older than its request.
type snapshots struct {
	taking sync.Mutex

	mu   sync.Mutex
	next map[*Access]*snapshot // the snapshots that callers are waiting for and that have not been started
}

type snapshot struct {
	done   chan struct{}
	status protocol.Status
	reply  []byte
	err    error
}

// Status returns who holds what, with up-to-date window counts. Callers share its slices, and must not change
// them.
func (a *Access) Status(ctx context.Context) (protocol.Status, error) {
	s := a.snapshot(ctx)
	return s.status, s.err
}

// StatusReply is Status as a line of JSON that begins with "ok". Callers share it, and must not change it.
func (a *Access) StatusReply(ctx context.Context) ([]byte, error) {
	s := a.snapshot(ctx)
	return s.reply, s.err
}

func (a *Access) snapshot(ctx context.Context) *snapshot {
	a.b.snapshots.mu.Lock()
	s := a.b.snapshots.next[a]
	if s == nil {
		s = &snapshot{done: make(chan struct{})}
		a.b.snapshots.next[a] = s
		go a.takeSnapshot(s)
	}
	a.b.snapshots.mu.Unlock()
	select {
	case <-s.done:
		return s
	case <-ctx.Done():
		return &snapshot{err: ctx.Err()}
	}
}

func (a *Access) takeSnapshot(s *snapshot) {
	a.b.snapshots.taking.Lock()
	defer a.b.snapshots.taking.Unlock()
	a.b.snapshots.mu.Lock()
	delete(a.b.snapshots.next, a)
	a.b.snapshots.mu.Unlock()
	if s.status, s.err = a.readStatus(a.b.ctx); s.err == nil {
		s.reply = text.JSONLine(struct {
			OK bool `json:"ok"`
			protocol.Status
		}{true, s.status})
	}
	close(s.done)
	// Building a status leaves several times its size in garbage. The runtime would let that double the heap, which a
	// long queue has already made large.
	if len(s.reply) >= largeStatus {
		runtime.GC()
	}
}
