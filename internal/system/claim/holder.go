package claim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/offstage-dev/offstage/internal/system/frozen"
	"github.com/offstage-dev/offstage/internal/system/home"
	"github.com/offstage-dev/offstage/internal/system/ipc"
	"github.com/offstage-dev/offstage/internal/system/proc"
)

// A broker's process has claimMark for as long as it owns the state folder, and servingMark until it stops listening.
const (
	claimMark   = "offstage-claim"
	servingMark = "offstage-serving"
)

// holder is another process that owns a state folder. The zero value means that none was found.
type holder struct {
	pid int
	// serving means that the process restores its socket when it is asked to.
	serving bool
	// old means that the process is a version 0.1 broker, which cannot restore its socket.
	old bool
}

func (h holder) suspended() bool { return h.pid != 0 && proc.Suspended(h.pid) }

// silenceError returns an error that explains why nothing answers on the pipe, although the state folder is claimed.
func (h holder) silenceError(paths home.Paths) error {
	switch {
	case h.suspended():
		return cmp.Or(frozen.Broker{Where: paths.Pipe, PID: h.pid}.Check(frozen.Timeout), holder{}.silenceError(paths))
	case h.old:
		return fmt.Errorf("a broker of an earlier version, process %[1]d, still uses %[2]s, but has lost its socket and cannot restore it; "+
			"once its commands have finished, run: kill %[1]d", h.pid, paths.State)
	case h.pid != 0:
		return fmt.Errorf("a broker that does not answer, process %d, has locked %s; end it first", h.pid, paths.State)
	}
	return fmt.Errorf("a broker that does not answer has locked %s; end it first", paths.State)
}

type noSearch struct{}

// WithoutSearch returns a context under which Dial only tries the socket. It is for callers that start a broker if none answers.
func WithoutSearch(ctx context.Context) context.Context {
	return context.WithValue(ctx, noSearch{}, true)
}

// Dial connects to the broker that owns the state folder. If that broker has lost its socket, Dial first asks
// it to restore the socket. It returns ipc.ErrAbsent if no broker is running.
func Dial(ctx context.Context, paths home.Paths) (net.Conn, error) {
	conn, err := ipc.Dial(ctx, paths.Pipe)
	if !errors.Is(err, ipc.ErrAbsent) || ctx.Value(noSearch{}) != nil {
		return conn, err
	}
	if err := wake(ctx, paths); err != nil {
		return nil, err
	}
	return ipc.Dial(ctx, paths.Pipe)
}

func wake(ctx context.Context, paths home.Paths) error {
	ctx, cancel := context.WithTimeout(ctx, frozen.Timeout)
	defer cancel()
	var asked time.Time
	h := findHolder(paths.State)
	// A broker that was suspended during its shutdown has no socket either, but it still exists.
	for ; h.serving || h.old || h.suspended(); h = inspect(h.pid, paths.State) {
		if time.Since(asked) > askInterval {
			asked = time.Now()
			h.ask()
		}
		if time.Sleep(retryPause); answers(ctx, paths) {
			return nil
		} else if ctx.Err() != nil {
			return h.silenceError(paths)
		}
	}
	return fmt.Errorf("%w at %s", ipc.ErrAbsent, paths.Pipe)
}

// answers reports whether a broker can be reached at paths.Pipe. If the state folder's broker listens in a
// different runtime folder from the caller's, answers first links the caller's path to that broker's socket.
func answers(ctx context.Context, paths home.Paths) bool {
	listens := func(pipe string) bool {
		conn, err := ipc.Dial(ctx, pipe)
		if err == nil {
			_ = conn.Close()
		}
		return err == nil
	}
	if listens(paths.Pipe) {
		return true
	}
	current := paths.CurrentPipe()
	return current != paths.Pipe && listens(current) && ipc.Link(paths.Pipe, current) == nil
}
