package desktop

import (
	"context"
	"fmt"
	"time"

	"github.com/offstage-dev/offstage/internal/proc"
	"github.com/offstage-dev/offstage/internal/shim"
)

// Scrubs is false, so that no spare desktops are attempted.
const Scrubs = false

// Roles are the shims that desktops need: none.
var Roles = shim.Roles{}

// Pool is always empty, as macOS gives a user one window server and no way to make another.
type Pool struct{}

// Open returns the empty pool.
func Open(Options) (*Pool, []Found, error) { return &Pool{}, nil, nil }

// Prepare fails with ErrUnsupported.
func (*Pool) Prepare(context.Context, string, Spec) (map[string]string, error) {
	return nil, fmt.Errorf("%w: macOS has no private desktops; use --no-desktop for a slot and ports, and --headless for a browser", ErrUnsupported)
}

// Keep has no desktop to keep.
func (*Pool) Keep(string, []proc.ID, time.Time) {}

// Windows finds none.
func (*Pool) Windows(context.Context, string) (int, error) { return 0, nil }

// AwaitEmpty returns at once.
func (*Pool) AwaitEmpty(context.Context, string) error { return nil }

// Clear has nothing to clear.
func (*Pool) Clear(context.Context, string) error { return nil }

// Remove has nothing to remove.
func (*Pool) Remove(context.Context, string) error { return nil }

// Close has nothing to let go of.
func (*Pool) Close() {}

// Retire has nothing to end.
func (*Pool) Retire(context.Context) {}
