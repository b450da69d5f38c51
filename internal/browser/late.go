package browser

import (
	"context"
	"errors"
	"time"
)

// ErrLate is the cause that a context from InTime reports when it times out.
var ErrLate = errors.New("--start-timeout ran out")

// InTime returns a context that times out shortly before the broker gives up on a start. That leaves the allocator time
// to tell the client what delayed the start.
func InTime(ctx context.Context, startTimeout time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, startTimeout-min(startTimeout/4, 3*time.Second), ErrLate)
}
