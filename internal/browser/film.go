package browser

import (
	"context"

	"github.com/offstage-dev/offstage/internal/desktop/picture"
	"github.com/offstage-dev/offstage/internal/system/proc"
)

// Filmer is implemented by drivers that are told when a page changes.
type Filmer interface {
	// Film is the camera of a browser's front tab; see [picture.Film]. Pages must not be able to tell that it runs.
	Film(context.Context, Surface, picture.Film) error
}

// Logger is implemented by allocators that keep what their browsers print.
type Logger interface {
	// Log returns the part of a browser's output that query asks for, or errors.ErrUnsupported.
	Log(ctx context.Context, surface string, query proc.OutputQuery) (proc.Excerpt, error)
}

// Film is the camera of any browser. It takes screenshots unless the driver is a Filmer.
func Film(ctx context.Context, d Driver, s Surface, film picture.Film) error {
	if f, ok := d.(Filmer); ok {
		return f.Film(ctx, s, film)
	}
	return picture.Poll(ctx, film, func(ctx context.Context) ([]byte, error) { return d.Picture(ctx, s, 0) })
}
