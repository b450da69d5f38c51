// Package ipc is the local transport between a user's programs and their
// broker: a Unix socket, or a named pipe.
package ipc

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/gofrs/flock"
)

var (
	// ErrTaken means that another broker serves the pipe.
	ErrTaken = errors.New("another broker already serves it")
	// ErrAbsent means that nothing listens on the pipe.
	ErrAbsent = errors.New("no broker is running")
)

// Dial connects to the pipe at path, which must be served by this user.
func Dial(ctx context.Context, path string) (net.Conn, error) {
	conn, err := dial(ctx, path)
	if absent(err) {
		return nil, fmt.Errorf("%w at %s", ErrAbsent, path)
	}
	return conn, err
}

// PeerPID returns the pid at conn's other end, or an error if it is another user's.
func PeerPID(conn net.Conn) (int, error) { return peerPID(conn) }

// HungUp tells, once conn has given EOF, whether its peer has gone or has only
// finished writing and still waits for replies.
func HungUp(conn net.Conn) bool { return hungUp(conn) }

// Claim makes this process the pipe's one broker, and listens. It waits for a
// predecessor that is on its way out, and for a rival that is on its way up.
//
// The claim outlasts the listener, so that a broker can stop listening while it
// still has things to put away. It ends with release, or with the process.
func Claim(ctx context.Context, path, stateDir string) (l net.Listener, release func(), err error) {
	lock := flock.New(lockPath(path, stateDir))
	for {
		ours, err := lock.TryLock()
		if err != nil {
			return nil, nil, fmt.Errorf("cannot claim %s: %w", path, err)
		}
		if conn, err := dial(ctx, path); err == nil {
			_ = conn.Close()
			_ = lock.Close()
			return nil, nil, fmt.Errorf("%s: %w", path, ErrTaken)
		}
		if ours {
			break
		}
		select {
		case <-ctx.Done():
			return nil, nil, fmt.Errorf("a broker that does not answer has locked %s; end it first", lock.Path())
		case <-time.After(5 * time.Millisecond):
		}
	}
	if l, err = listen(path); err != nil {
		_ = lock.Close()
		return nil, nil, err
	}
	return l, func() { _ = lock.Close() }, nil
}
