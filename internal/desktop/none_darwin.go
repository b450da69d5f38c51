package desktop

import (
	"context"
	"fmt"
	"net"

	"github.com/offstage-dev/offstage/internal/desktop/drive"
	"github.com/offstage-dev/offstage/internal/shim"
)

// Scrubs is false, so that the broker does not try to prepare spare desktops.
const Scrubs = false

// Roles is empty, because there are no desktop shims on macOS.
var Roles = shim.Roles{}

// CannotShare returns the error with which Pool.Share fails.
func CannotShare(string) error { return ErrUnsupported }

func openKinds(Options) ([]kind, []Found, error) { return []kind{noKind{}}, nil, nil }

// noKind refuses to create any desktop, because macOS gives a user one window server and no way to make another.
type noKind struct{}

func (noKind) Prepare(context.Context, string, Spec) (map[string]string, error) {
	return nil, fmt.Errorf("%w: macOS has no private desktops; use --no-desktop for a slot and ports, and --headless for a browser", ErrUnsupported)
}

func (noKind) Accepts(spec Spec) bool                                   { return spec.Kind == "" }
func (noKind) Has(string) bool                                          { return false }
func (noKind) Remove(context.Context, string) error                     { return nil }
func (noKind) Windows(context.Context, string) (int, error)             { return 0, nil }
func (noKind) AwaitEmpty(context.Context, string) error                 { return nil }
func (noKind) Clear(context.Context, string) error                      { return nil }
func (noKind) Picture(context.Context, string, int) ([]byte, error)     { return nil, ErrUnsupported }
func (noKind) Share(context.Context, string) (net.Conn, error)          { return nil, ErrUnsupported }
func (noKind) Controls(context.Context, string) (drive.Controls, error) { return nil, ErrUnsupported }
func (noKind) Retire(context.Context, bool) []string                    { return nil }
func (noKind) Close()                                                   {}
