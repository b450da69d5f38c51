package broker

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/offstage-dev/offstage/internal/lease"
)

// commitPause is the time from a failed commit to the next try, and between a shared store's heartbeats.
const commitPause = time.Second

// journal commits writes outside the loop, in batches of as many as have accumulated. Writes that fail are kept
// and retried, so a full disk loses no lease.
//
// The journal commits to a shared store even when there is nothing to write, because only the store's answer
// shows that no other broker has taken over.
type journal struct {
	store   Store
	shared  bool
	changed func(error) // called when commits start to fail, and when they succeed again
	wake    chan struct{}
	done    chan struct{}

	mu      sync.Mutex // guards the fields below; not held while committing
	writes  []lease.Write
	waiters []func(error)
	behind  bool  // some write is not yet stored
	err     error // why the last commit failed
}

func newJournal(store Store, shared bool, changed func(error)) *journal {
	j := &journal{store: store, shared: shared, changed: changed, wake: make(chan struct{}, 1), done: make(chan struct{})}
	go j.run()
	return j
}

func (j *journal) append(writes []lease.Write) {
	if len(writes) == 0 {
		return
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.writes, j.behind = append(j.writes, writes...), true
	j.signal()
}

// after calls then once every write so far has been stored or has failed. The function must not block.
func (j *journal) after(then func(error)) {
	j.mu.Lock()
	behind := j.behind || j.shared
	if behind {
		j.waiters = append(j.waiters, then)
		j.signal()
	}
	j.mu.Unlock()
	if !behind {
		then(nil)
	}
}

// sync blocks until the pending writes are committed or have failed, or ctx ends.
func (j *journal) sync(ctx context.Context) error {
	stored := make(chan error, 1)
	j.after(func(err error) { stored <- err })
	select {
	case err := <-stored:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// awaitOwnership blocks until this broker is known to own the store. Call it before any action that would harm
// the browsers of a broker that has taken over. It fails only if ctx ends.
func (j *journal) awaitOwnership(ctx context.Context) error {
	for j.shared && j.sync(ctx) != nil {
		select {
		case <-time.After(commitPause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (j *journal) problem() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.err
}

func (j *journal) signal() {
	select {
	case j.wake <- struct{}{}:
	default:
	}
}

// close tries once more to commit the remaining writes. Neither append nor after may be called afterwards.
func (j *journal) close() {
	close(j.wake)
	<-j.done
}

func (j *journal) run() {
	defer close(j.done)
	var err error
	for open := true; open; err = j.commit() {
		var again <-chan time.Time
		if err != nil || j.shared {
			again = time.After(commitPause)
		}
		select {
		case _, open = <-j.wake:
		case <-again:
		}
	}
}

func (j *journal) commit() (err error) {
	j.mu.Lock()
	writes, waiters := j.writes, j.waiters
	if j.writes, j.waiters = nil, nil; j.err != nil {
		// Later writes may have superseded the ones that failed. Only a real write shows that the disk has space again.
		writes = append(writes, lease.SetCounter{Name: "retried", Value: time.Now().UnixNano()})
	}
	j.mu.Unlock()

	if writes = latest(writes); len(writes) > 0 || j.shared {
		err = j.store.Commit(context.Background(), writes)
	}
	if err != nil && j.shared {
		err = fmt.Errorf("the broker has lost its database, and grants nothing until it has reconnected: %w", err)
	} else if err != nil {
		err = fmt.Errorf("the broker cannot store its state, so it keeps its leases but grants no more; is the disk full? %w", err)
	}

	j.mu.Lock()
	if err != nil {
		j.writes = append(writes, j.writes...)
	}
	was := j.err
	j.behind, j.err = len(j.writes) > 0, err
	j.mu.Unlock()

	if (err == nil) != (was == nil) {
		j.changed(err)
	}
	for _, then := range waiters {
		then(err)
	}
	return err
}

// latest drops each write that a later write supersedes, so that a burst takes little time to commit and a long
// outage uses little memory.
func latest(writes []lease.Write) []lease.Write {
	seen := map[any]bool{}
	slices.Reverse(writes)
	writes = slices.DeleteFunc(writes, func(w lease.Write) bool {
		superseded := seen[w.Key()]
		seen[w.Key()] = true
		return superseded
	})
	slices.Reverse(writes)
	return writes
}
