package broker

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/internal/logfile"
)

const commitRetry = time.Second

// journal commits writes outside the loop, as many at a time as have gathered.
// Writes that fail are kept and tried again, so a full disk loses no lease.
type journal struct {
	store Store
	log   *logfile.Log
	wake  chan struct{}
	done  chan struct{}

	mu      sync.Mutex // guards what follows; not held while committing
	writes  []lease.Write
	waiters []func(error)
	behind  bool  // some write is not yet stored
	err     error // why the last commit failed
}

func newJournal(store Store, log *logfile.Log) *journal {
	j := &journal{store: store, log: log, wake: make(chan struct{}, 1), done: make(chan struct{})}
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
	behind := j.behind
	if behind {
		j.waiters = append(j.waiters, then)
		j.nudge()
	}
	j.mu.Unlock()
	if !behind {
		then(nil)
	}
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
	var retry <-chan time.Time
	for open := true; open; {
		select {
		case _, open = <-j.wake:
		case <-retry:
		}
		if retry = nil; j.commit() != nil {
			retry = time.After(commitRetry)
		}
	}
}

func (j *journal) commit() (err error) {
	j.mu.Lock()
	writes, waiters := j.writes, j.waiters
	j.writes, j.waiters = nil, nil
	j.mu.Unlock()

	if len(writes) > 0 {
		if err = j.store.Commit(context.Background(), writes); err != nil {
			err = fmt.Errorf("the broker cannot store its state, so it keeps its leases but grants no more; is the disk full? %w", err)
		}
	}

	j.mu.Lock()
	if err != nil {
		j.writes = latest(append(writes, j.writes...))
	}
	was := j.err
	j.behind, j.err = len(j.writes) > 0, err
	j.mu.Unlock()

	if err != nil && was == nil {
		j.log.Printf("%v", err)
	} else if err == nil && was != nil {
		j.log.Printf("the broker can store its state again")
	}
	for _, then := range waiters {
		then(err)
	}
	return err
}

// latest drops the writes that a later one makes moot, so that a long outage takes little memory.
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
