// Package claim ensures that a state folder has only one broker, even if that broker's files are deleted.
//
// A broker locks its state folder and a file beside its socket. Either can be deleted, so on Linux the broker
// also marks its own process, and a starting broker looks for that mark among the user's processes. If it
// finds the mark, it asks the running broker to restore its socket, and does not become a second broker.
package claim

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"runtime/debug"
	"sync"
	"time"

	"github.com/offstage-dev/offstage/internal/system/home"
	"github.com/offstage-dev/offstage/internal/system/ipc"
)

// ErrLost means that another broker took over the state folder while this broker's locks were deleted.
var ErrLost = errors.New("another broker has taken over the state folder")

const (
	// retryPause is the delay between attempts to take a lock or connect to a socket.
	retryPause = 5 * time.Millisecond
	// askInterval is the delay between searches for the broker that owns the state folder.
	askInterval = 100 * time.Millisecond
	// restoreTimeout is how long a broker has to restore its locks and its socket.
	restoreTimeout = 5 * time.Second
)

// Claim is a broker's exclusive right to its state folder. It is also the net.Listener for the broker's pipe,
// and stays valid when Restore replaces the socket. Close only stops listening: the claim lasts until
// Release.
type Claim struct {
	asked chan os.Signal
	// unmark and unmarkServing remove the process's two marks.
	unmark, unmarkServing func()

	mu         sync.Mutex
	changed    *sync.Cond // signals a new listener, or Close
	paths      home.Paths
	state      *folderLock
	listener   net.Listener
	unlockPipe func()
	files      map[string]fs.FileInfo // the socket and its lock file, as they were when created
	closed     bool
}

// Take makes this process the only broker for the state folder, and listens on its pipe. It returns
// ipc.ErrTaken if another broker answers on the pipe, possibly after being asked to restore its socket.
func Take(ctx context.Context, paths home.Paths) (*Claim, error) {
	c := &Claim{paths: paths, asked: listenForAsks(), unmarkServing: func() {}, unlockPipe: func() {}}
	c.changed = sync.NewCond(&c.mu)
	if err := c.takeState(ctx); err != nil {
		return nil, err
	}
	if err := c.listen(ctx); err != nil {
		c.Release()
		return nil, err
	}
	c.unmarkServing = mark(servingMark, paths.State)
	return c, nil
}

func (c *Claim) takeState(ctx context.Context) error {
	var rival holder
	for searched := time.Now(); ; time.Sleep(retryPause) {
		// A rival that we have found may need to take the lock again, so leave the lock alone until that
		// rival has exited.
		if rival.pid == 0 {
			lock, err := lockFolder(c.paths.State)
			if err != nil {
				return fmt.Errorf("cannot claim %s: %w", c.paths.State, err)
			}
			if lock != nil {
				// Mark this process before searching, so that if two brokers start together, at least one
				// sees the other.
				unmark := mark(claimMark, c.paths.State)
				if rival = findHolder(c.paths.State); rival.pid == 0 {
					c.state, c.unmark = lock, unmark
					return nil
				}
				unmark()
				lock.release()
				rival.ask()
			}
		}
		if answers(ctx, c.paths) {
			return fmt.Errorf("%s: %w", c.paths.Pipe, ipc.ErrTaken)
		}
		if time.Since(searched) > askInterval {
			rival, searched = findHolder(c.paths.State), time.Now()
			rival.ask()
		} else if rival.pid != 0 {
			rival = inspect(rival.pid, c.paths.State)
		}
		if ctx.Err() != nil {
			return rival.silenceError(c.paths)
		}
	}
}

func (c *Claim) listen(ctx context.Context) error {
	listener, unlock, err := ipc.Claim(ctx, c.paths.Pipe, c.paths.State)
	if err != nil {
		return err
	}
	c.listener, c.unlockPipe, c.files = listener, unlock, map[string]fs.FileInfo{}
	for _, path := range ipc.Files(c.paths.Pipe) {
		c.files[path], _ = os.Lstat(path)
	}
	c.changed.Broadcast()
	return nil
}

// Asked receives a value whenever another process finds no socket and asks for it to be restored.
func (c *Claim) Asked() <-chan os.Signal { return c.asked }

// Paths returns the broker's current paths, which Restore may have changed.
func (c *Claim) Paths() home.Paths {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.paths
}

// StateDeleted reports whether the state folder has been deleted or replaced since Take or the last Restore.
func (c *Claim) StateDeleted() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return !c.state.isAt(c.paths.State)
}

// Restore recreates any missing folders, locks and socket, and returns the paths that it recreated. It calls
// restoreFiles once the state folder is locked again, and before clients can connect.
func (c *Claim) Restore(ctx context.Context, restoreFiles func(home.Paths)) (restored []string, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return nil, net.ErrClosed
	}
	ctx, cancel := context.WithTimeout(ctx, restoreTimeout)
	defer cancel()
	if c.paths, err = c.paths.Remake(); err != nil {
		return nil, err
	}
	for !c.state.isAt(c.paths.State) {
		lock, err := lockFolder(c.paths.State)
		switch {
		case err != nil:
			return nil, err
		case lock != nil:
			c.state.release()
			c.state, restored = lock, append(restored, c.paths.State)
		case ctx.Err() != nil:
			return nil, ErrLost
		default:
			time.Sleep(retryPause)
		}
	}
	restoreFiles(c.paths)
	before := len(restored)
	for _, path := range ipc.Files(c.paths.Pipe) {
		if now, err := os.Lstat(path); err != nil || !os.SameFile(now, c.files[path]) {
			restored = append(restored, path)
		}
	}
	if len(restored) == before {
		return restored, nil
	}
	_ = c.listener.Close()
	c.unlockPipe()
	c.files = nil
	if err = os.MkdirAll(filepath.Dir(c.paths.Pipe), 0o700); err == nil {
		err = c.listen(ctx)
	}
	if errors.Is(err, ipc.ErrTaken) {
		err = ErrLost
	}
	return restored, err
}

// Accept waits for the next client, on whichever socket is the current one.
func (c *Claim) Accept() (net.Conn, error) {
	var replaced net.Listener
	for {
		c.mu.Lock()
		for c.listener == replaced && !c.closed {
			c.changed.Wait()
		}
		listener, closed := c.listener, c.closed
		c.mu.Unlock()
		if closed {
			return nil, net.ErrClosed
		}
		if conn, err := listener.Accept(); !errors.Is(err, net.ErrClosed) {
			return conn, err
		}
		replaced = listener
	}
}

// Addr returns the current socket's address.
func (c *Claim) Addr() net.Addr {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.listener.Addr()
}

// Close stops listening permanently.
func (c *Claim) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	c.changed.Broadcast()
	c.unmarkServing()
	return c.listener.Close()
}

// Release gives up the claim, so that another broker can use the state folder.
func (c *Claim) Release() {
	c.mu.Lock()
	defer c.mu.Unlock()
	_ = debug.SetCrashOutput(nil, debug.CrashOptions{}) // an unmarked process with the crash log open would be mistaken for a version 0.1 broker
	c.unmark()
	c.unlockPipe()
	c.state.release()
}
