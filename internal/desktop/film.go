package desktop

import (
	"context"
	"errors"

	"github.com/offstage-dev/offstage/internal/desktop/picture"
	"github.com/offstage-dev/offstage/internal/system/proc"
)

// These are optional interfaces that a kind may also implement. Each method does what the Pool method of the same name
// describes.
type (
	// A filmer is told when its screen changes. Other kinds are filmed by taking screenshots.
	filmer interface {
		Film(ctx context.Context, name string, film picture.Film) error
	}
	// A logger has a display server that prints messages.
	logger interface {
		Log(ctx context.Context, name string, query proc.OutputQuery) (proc.Excerpt, error)
	}
)

// Film is a desktop's camera; see [picture.Film].
func (p *Pool) Film(ctx context.Context, name string, film picture.Film) error {
	k := p.kindOf(name)
	if f, ok := k.(filmer); ok {
		if err := f.Film(ctx, name, film); !errors.Is(err, ErrUnsupported) {
			return err
		}
	}
	return picture.Poll(ctx, film, func(ctx context.Context) ([]byte, error) {
		if windows, err := k.Windows(ctx, name); windows == 0 && err == nil {
			return nil, nil // counting is much cheaper than drawing
		}
		return k.Picture(ctx, name, 0)
	})
}

// Log returns what a desktop's display server has printed since the desktop was last prepared. It returns ErrUnsupported
// if the desktop has no such log.
func (p *Pool) Log(ctx context.Context, name string, query proc.OutputQuery) (proc.Excerpt, error) {
	if l, ok := p.kindOf(name).(logger); ok {
		return l.Log(ctx, name, query)
	}
	return proc.Excerpt{}, ErrUnsupported
}
