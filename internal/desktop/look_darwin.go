package desktop

import (
	"context"
	"net"
)

// Picture fails, as there are no desktops.
func (*Pool) Picture(context.Context, string, int) ([]byte, error) { return nil, ErrUnsupported }

// CannotShare says why Share fails.
func CannotShare() error { return ErrUnsupported }

// Share fails, as there are no desktops.
func (*Pool) Share(context.Context, string, bool) (net.Conn, error) { return nil, ErrUnsupported }
