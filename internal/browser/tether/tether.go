// Package tether tracks browsers for allocators that have no way to list them. It holds a CDP connection open to each
// browser, and so notices when one dies.
package tether

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/offstage-dev/offstage/internal/browser"
	"github.com/offstage-dev/offstage/internal/browser/devtools"
)

const (
	dialTimeout = 10 * time.Second
	maxBackoff  = 5 * time.Second
)

// Set is the set of browsers that a broker tracks. An Allocator embeds it to get its List and Close methods.
type Set struct {
	host          browser.Host
	hostReachable func(context.Context) bool
	watchers      sync.WaitGroup

	mu      sync.Mutex
	tethers map[string]*tether
}

type tether struct {
	browser.Surface
	stopWatching context.CancelFunc
}

// New returns a Set that tracks the browsers that an earlier broker left. A browser that cannot be reached is reported
// as dead only if hostReachable reports that its host can be reached.
func New(host browser.Host, hostReachable func(context.Context) bool) *Set {
	set := &Set{host: host, hostReachable: hostReachable, tethers: map[string]*tether{}}
	for _, s := range host.Known {
		if s.Socket != "" {
			set.hold(s, nil)
		}
	}
	return set
}

// Add connects to the browser at s.Endpoint, makes sure that it has a tab, and starts tracking it. It returns s.Handle
// with Socket filled in.
func (set *Set) Add(ctx context.Context, s browser.Surface) (_ browser.Handle, err error) {
	if s.Socket, err = devtools.SocketURL(ctx, s.Endpoint); err != nil {
		return browser.Handle{}, err
	}
	conn, err := devtools.Dial(ctx, s.Socket)
	if err != nil {
		return browser.Handle{}, err
	}
	if err := conn.Check(ctx); err != nil {
		conn.Close()
		return browser.Handle{}, err
	}
	set.hold(s, conn)
	return s.Handle, nil
}

func (set *Set) hold(s browser.Surface, conn *devtools.Conn) {
	ctx, stopWatching := context.WithCancel(context.Background())
	set.mu.Lock()
	defer set.mu.Unlock()
	set.tethers[s.ID] = &tether{Surface: s, stopWatching: stopWatching}
	set.watchers.Go(func() {
		if err := set.watch(ctx, s.Socket, conn); ctx.Err() == nil {
			set.host.Died(s.ID, fmt.Errorf("it closed its connection, and %w", err))
		}
	})
}

// watch reconnects to the browser whenever the connection closes. It returns the dial error once the browser is known
// to be dead.
func (set *Set) watch(ctx context.Context, socket string, conn *devtools.Conn) (err error) {
	for pause := time.Duration(0); ; pause = min(2*pause+50*time.Millisecond, maxBackoff) {
		if conn != nil {
			select {
			case <-conn.Done():
			case <-ctx.Done():
			}
			conn.Close()
			pause = 0
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
		// Check the host both before and after dialing, because the network may come up or go down during the attempt.
		try, cancel := context.WithTimeout(ctx, dialTimeout)
		sure := set.hostReachable(try)
		conn, err = devtools.Dial(try, socket)
		dead := err != nil && sure && try.Err() == nil && set.hostReachable(try)
		if cancel(); dead {
			return err
		}
	}
}

// Remove stops tracking a browser. It does nothing if the browser is not tracked.
func (set *Set) Remove(id string) {
	set.mu.Lock()
	defer set.mu.Unlock()
	if t := set.tethers[id]; t != nil {
		t.stopWatching()
		delete(set.tethers, id)
	}
}

// List returns the tracked browsers. A dead browser stays in the list until Remove is called, so that the broker still
// calls Stop for it.
func (set *Set) List(context.Context) (all []browser.Surface, _ error) {
	set.mu.Lock()
	defer set.mu.Unlock()
	for _, t := range set.tethers {
		all = append(all, t.Surface)
	}
	return all, nil
}

// Close disconnects from every browser, and leaves them running.
func (set *Set) Close() {
	set.mu.Lock()
	for _, t := range set.tethers {
		t.stopWatching()
	}
	set.mu.Unlock()
	set.watchers.Wait()
}
