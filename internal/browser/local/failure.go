package local

import (
	"context"
	"errors"

	"github.com/offstage-dev/offstage/internal/browser"
	"github.com/offstage-dev/offstage/internal/browser/chromium"
	"github.com/offstage-dev/offstage/internal/shim/control"
)

// An RPC error carries only text, and a call that fails has no result. So after a failed start, the broker asks the
// shim for the cause in a second call.

// causes maps the codes that a shim sends to the errors that they stand for. A code must never change.
var causes = map[string]error{"no-sandbox": chromium.ErrNoSandbox}

// Failure returns the code for the cause of the shim's failed start, or "" if that cause has none.
func (b *Browser) Failure(_ control.None, code *string) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	for name, cause := range causes {
		if errors.Is(b.failure, cause) {
			*code = name
		}
	}
	return nil
}

// askCause returns the cause of the error with which a shim answered Start, or nil if it is not a known one.
func askCause(ctx context.Context, shim *control.Shim, startErr error) error {
	code, err := control.Ask[string](ctx, shim, "Browser1.Failure", control.None{})
	if err != nil { // the shim is too old to have the method, or has exited since
		return browser.RecoverCause(startErr.Error(), chromium.ErrNoSandbox)
	}
	return causes[code]
}
