package desktop

import (
	"context"
	"net"
	"time"

	"github.com/offstage-dev/offstage/internal/desktop/drive"
	"github.com/offstage-dev/offstage/internal/system/proc"
)

// A kind creates and holds the desktops of one window system. It must be safe for concurrent use.
//
// Apart from Accepts and Has, each method does what the Pool method of the same name describes. A kind may be asked
// about a desktop that it does not have, for example one that has just died. Such a desktop has no windows.
type kind interface {
	// Accepts reports whether spec asks for a desktop of this kind.
	Accepts(spec Spec) bool
	// Has reports whether the named desktop is, or may turn out to be, of this kind.
	Has(name string) bool

	Prepare(ctx context.Context, name string, spec Spec) (map[string]string, error)
	Remove(ctx context.Context, name string) error

	Windows(ctx context.Context, name string) (int, error)
	AwaitEmpty(ctx context.Context, name string) error
	Clear(ctx context.Context, name string) error

	Picture(ctx context.Context, name string, width int) ([]byte, error)
	Share(ctx context.Context, name string) (net.Conn, error)
	Controls(ctx context.Context, name string) (drive.Controls, error)

	Retire(ctx context.Context, force bool) (remaining []string)
	Close()
}

// A supervisor is a kind whose desktops are made of processes, which can freeze, fail to answer or outlive the
// broker. Each method does what the Pool method of the same name describes.
type supervisor interface {
	PrepareEarly(ctx context.Context, name string, spec Spec) (map[string]string, AwaitReady, error)
	Check(ctx context.Context, name string) bool
	Frozen(name string) error
	Continue(name string)
	Keep(name string, holders []proc.ID, until time.Time)
	Settle()
}
