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

// journal commits writes outside the loop, as many at a time as have gathered.
// Writes that fail are kept and tried again, so a full disk loses no lease.
//
// A shared store is asked even when there is nothing to write, since only its
// answer shows that no other broker has taken over.
type journal struct {
	store   Store
	shared  bool
	changed func(error) // told when commits begin to fail, and when they cease to
	wake    chan struct{}
	done    chan struct{}

	mu      sync.Mutex // guards what follows; not held while committing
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
	j.nudge()
}

// after calls then, which must not block, once every write so far is stored or has failed to be.
func (j *journal) after(then func(error)) {
	j.mu.Lock()
	behind := j.behind || j.shared
	if behind {
		j.waiters = append(j.waiters, then)
		j.nudge()
	}
	j.mu.Unlock()
	if !behind {
		then(nil)
	}
}

// sync is after for a caller that can wait.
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

// awaitOwnership comes before whatever would harm a successor's browsers. It fails only if ctx ends.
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

func (j *journal) nudge() {
	select {
	case j.wake <- struct{}{}:
	default:
	}
}

// close makes a last try at what is left. Neither append nor after may follow.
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
		// What failed may have become moot. Only a real write shows that there is room again.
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

// latest drops the writes that a later one makes moot, so that a burst takes little time and a long outage little memory.
func latest(writes []lease.Write) []lease.Write {
	seen := map[any]bool{}
	slices.Reverse(writes)
	writes = slices.DeleteFunc(writes, func(w lease.Write) bool {
		moot := seen[w.Key()]
		seen[w.Key()] = true
		return moot
	})
	slices.Reverse(writes)
	return writes
}
