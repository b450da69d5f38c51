package control

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/offstage-dev/offstage/internal/system/proc"
	"github.com/offstage-dev/offstage/internal/util/text"
)

// ErrFrozen means that a shim or one of its children has been stopped by a signal. It is never returned for a
// process that is merely slow.
var ErrFrozen = errors.New("frozen")

const (
	// While a call is unanswered, it checks for a frozen process at intervals that grow from minCheckInterval to
	// maxCheckInterval.
	minCheckInterval, maxCheckInterval = 250 * time.Millisecond, 3 * time.Second
	// killTimeout is how long End waits for a tree to exit once it has begun to kill it.
	killTimeout = 5 * time.Second
)

// killedChild matches a shim's report of a child that SIGKILL or SIGTERM ended. Only the text of a shim's error reaches the broker.
var killedChild = text.Pattern(`exited with status (137|143)\b`)

// Interrupted reports whether err means that a shim or one of its children was frozen or killed.
func Interrupted(err error) bool {
	return errors.Is(err, ErrFrozen) || errors.Is(err, ErrGone) || err != nil && killedChild().MatchString(err.Error())
}

// Frozen returns an error that wraps ErrFrozen if the shim or one of its children is frozen. It does not block.
func (s *Shim) Frozen() error { return frozen(s.ID.PID) }

// Continue resumes the shim and its children if they are frozen, so that they can exit cleanly.
func (s *Shim) Continue() { continueFamily(s.ID) }

// Ask is like Call, but fails with ErrFrozen if the shim or one of its children is frozen. Use it for a method
// that cannot answer in that state.
func Ask[Result any](ctx context.Context, s *Shim, method string, args any) (Result, error) {
	return callUnless[Result](ctx, s, method, args, s.Frozen)
}

// callUnless is like Call, but runs under UnlessFrozen.
func callUnless[Result any](ctx context.Context, s *Shim, method string, args any, check func() error) (Result, error) {
	return UnlessFrozen(ctx, check, func(ctx context.Context) (Result, error) { return Call[Result](ctx, s, method, args) })
}

// UnlessFrozen runs work, and cancels it when check has returned ErrFrozen twice in a row. It then returns check's error.
func UnlessFrozen[Result any](ctx context.Context, check func() error, work func(context.Context) (Result, error)) (Result, error) {
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	defer time.AfterFunc(minCheckInterval, func() {
		for interval := minCheckInterval; ctx.Err() == nil; interval = min(2*interval, maxCheckInterval) {
			if check() != nil {
				Pause(ctx, minCheckInterval)
				if err := check(); err != nil {
					giveUp(err)
				}
			}
			Pause(ctx, interval)
		}
	}).Stop()
	result, err := work(ctx)
	if cause := context.Cause(ctx); err != nil && errors.Is(cause, ErrFrozen) {
		err = cause
	}
	return result, err
}

// End calls the method that makes the shim exit, and returns nil once it has. If that takes
// longer than timeout, End kills the shim and its tree.
func (s *Shim) End(ctx context.Context, method string, timeout time.Duration) error {
	asking, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	go func() { _, _ = Call[None](asking, s, method, None{}) }()
	for asking.Err() == nil {
		s.Continue()
		select {
		case <-s.done:
			return nil
		case <-asking.Done():
		case <-time.After(proc.Grace):
		}
	}
	if ctx.Err() == nil {
		killing, cancel := context.WithTimeout(ctx, killTimeout)
		defer cancel()
		killTree(killing, s.ID)
		select {
		case <-s.done:
			return nil
		case <-killing.Done():
		}
	}
	return fmt.Errorf("its shim, process %d, has not ended: %w", s.ID.PID, asking.Err())
}

// Describe calls method on every shim, so that a new broker can learn what each one runs. It returns the
// answers, and the shims that did not answer in time.
func Describe[Description any](shims []*Shim, method string) (answers map[*Shim]Description, silent []*Shim) {
	ctx, cancel := context.WithTimeout(context.Background(), adoptTimeout)
	defer cancel()
	answers = map[*Shim]Description{}
	var mu sync.Mutex
	var calls sync.WaitGroup
	for _, s := range shims {
		calls.Go(func() {
			answer, err := Ask[Description](ctx, s, method, None{})
			mu.Lock()
			defer mu.Unlock()
			if err == nil {
				answers[s] = answer
			} else if !errors.Is(err, ErrGone) {
				silent = append(silent, s)
			}
		})
	}
	calls.Wait()
	return answers, silent
}
