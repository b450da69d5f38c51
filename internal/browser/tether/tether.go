// Package tether keeps track of browsers that nobody lists for us, by holding a CDP connection to each.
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
	dialPatience = 10 * time.Second
	longestPause = 5 * time.Second
)

// Set is a broker's tethered browsers. It is the List and the Close of an Allocator.
type Set struct {
	host    browser.Host
	inSight func(context.Context) bool
	holders sync.WaitGroup

	mu      sync.Mutex
	tethers map[string]*tether
}

type tether struct {
	browser.Surface
	letGo context.CancelFunc
}

// New tethers the browsers that an earlier broker left. A browser that cannot
// be reached counts as dead only while inSight says that the way to it is clear.
func New(host browser.Host, inSight func(context.Context) bool) *Set {
	set := &Set{host: host, inSight: inSight, tethers: map[string]*tether{}}
	for _, s := range host.Known {
		if s.Socket != "" {
			set.hold(s, nil)
		}
	}
	return set
}

// Add tethers the browser at s.Endpoint once it has a tab, and completes its handle.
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
	ctx, letGo := context.WithCancel(context.Background())
	set.mu.Lock()
	defer set.mu.Unlock()
	set.tethers[s.ID] = &tether{Surface: s, letGo: letGo}
	set.holders.Go(func() {
		if err := set.watch(ctx, s.Socket, conn); ctx.Err() == nil {
			set.host.Died(s.ID, fmt.Errorf("it closed its connection, and %w", err))
		}
	})
}

// watch connects again whenever it can, and returns why it cannot.
func (set *Set) watch(ctx context.Context, socket string, conn *devtools.Conn) (err error) {
	for pause := time.Duration(0); ; pause = min(2*pause+50*time.Millisecond, longestPause) {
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
		// Looked at before and after, since the way may clear or close during the try.
		try, cancel := context.WithTimeout(ctx, dialPatience)
		sure := set.inSight(try)
		conn, err = devtools.Dial(try, socket)
		dead := err != nil && sure && try.Err() == nil && set.inSight(try)
		if cancel(); dead {
			return err
		}
	}
}

// Remove lets go of a browser, if it was tethered.
func (set *Set) Remove(id string) {
	set.mu.Lock()
	defer set.mu.Unlock()
	if t := set.tethers[id]; t != nil {
		t.letGo()
		delete(set.tethers, id)
	}
}

// List has a dead browser too until it is removed, so that it is still sent its stop.
func (set *Set) List(context.Context) (all []browser.Surface, _ error) {
	set.mu.Lock()
	defer set.mu.Unlock()
	for _, t := range set.tethers {
		all = append(all, t.Surface)
	}
	return all, nil
}

// Close lets go of every browser.
func (set *Set) Close() {
	set.mu.Lock()
	for _, t := range set.tethers {
		t.letGo()
	}
	set.mu.Unlock()
	set.holders.Wait()
}
