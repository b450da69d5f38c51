package local

import (
	"context"
	"errors"

	"github.com/offstage-dev/offstage/internal/shim/control"
	"github.com/offstage-dev/offstage/internal/system/proc"
)

// Log implements [browser.Logger].
func (a *Allocator) Log(ctx context.Context, surface string, query proc.OutputQuery) (proc.Excerpt, error) {
	in := a.find(surface)
	if in == nil || in.shim == nil {
		return proc.Excerpt{}, errors.New("the browser has gone")
	}
	excerpt, err := control.Ask[proc.Excerpt](ctx, in.shim, "Browser1.Log", query)
	if control.UnknownMethod(err) {
		err = errors.ErrUnsupported
	}
	return excerpt, err
}

// Log returns what the browser has printed.
func (b *Browser) Log(query proc.OutputQuery, excerpt *proc.Excerpt) error {
	output := b.output.Load()
	if output == nil {
		return errors.New("the browser has not started")
	}
	*excerpt = output.Excerpt(query)
	return nil
}
