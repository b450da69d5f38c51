package browser

import (
	"context"
	"errors"
	"time"
)

// ErrLate is the cause of the end of InTime's context.
var ErrLate = errors.New("--start-timeout ran out")

// InTime ends a little before the broker gives up on a start, which leaves time to tell the client what held it up.
func InTime(ctx context.Context, startTimeout time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, startTimeout-min(startTimeout/4, 3*time.Second), ErrLate)
}
