package desktop

import (
	"context"
	"errors"
	"net"
	"sync"

	"github.com/offstage-dev/offstage/internal/desktop/picture"
	"github.com/offstage-dev/offstage/internal/win32"
)

// easels has a channel with one place for each desktop's name. A window that hangs
// can keep the thread that draws it for ever, so only one is ever sent to each desktop.
var easels sync.Map

// Picture returns a desktop's windows as a PNG, shrunk towards width unless that is 0.
func (*Pool) Picture(ctx context.Context, name string, width int) ([]byte, error) {
	found, _ := easels.LoadOrStore(name, make(chan struct{}, 1))
	easel := found.(chan struct{})
	select {
	case easel <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	var file []byte
	drawn := make(chan error, 1)
	go func() {
		defer func() { <-easel }()
		screen, err := win32.Draw(name)
		if err == nil {
			file, err = picture.PNG(screen, width)
		}
		drawn <- err
	}()
	select {
	case err := <-drawn:
		return file, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// CannotShare says why Share fails.
func CannotShare() error {
	return errors.New("a hidden Windows desktop has no screen to share, and takes no input")
}

// Share fails.
func (*Pool) Share(context.Context, string, bool) (net.Conn, error) { return nil, CannotShare() }
