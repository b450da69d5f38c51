// Package browser defines the Allocator interface, through which the broker starts and stops browsers. Each
// implementation is in a package below this one.
package browser

import (
	"cmp"
	"context"
	"errors"
	"net"
	"time"

	"github.com/offstage-dev/offstage/internal/browser/spec"
	"github.com/offstage-dev/offstage/internal/desktop/drive"
	"github.com/offstage-dev/offstage/internal/system/proc"
	"github.com/offstage-dev/offstage/protocol"
)

// Surface describes one browser to an allocator.
type Surface struct {
	ID      string
	Profile string // "" for a throwaway
	CopyOf  string // the profile whose logins a throwaway starts with
	// Private means that Profile holds the data of a throwaway that can be parked. CopyOf then applies only if Profile is new.
	Private bool
	spec.Spec
	// Logins are the credentials for its proxies. Only Start is given them, and they are never written anywhere.
	Logins spec.Logins `json:"-"`
	// Untidy is set if the browser keeps running after Stop, and may still have tabs that a lease holder opened.
	Untidy bool
	// Handle is the value that Start returned. It is empty if Start failed, or if the broker died before Start
	// returned.
	Handle
}

// Handle holds what is needed to find a started browser again. It is stored, so fields may be added but existing ones
// must not change.
type Handle struct {
	// Endpoint is the URL under which the browser answers /json/version. A local browser has no port, so its Endpoint
	// and Socket are both the address of its shim. Package devtools accepts either kind.
	Endpoint string `json:"endpoint"`
	// Socket is the URL of the browser's own WebSocket. It is unique to this browser, even if a later one reuses
	// Endpoint. If Start leaves it empty, the Driver looks it up.
	Socket string `json:"socket,omitempty"`
	// Layout describes the browser's window and screens as they were when it started. The Driver records it, and
	// restores it between holders.
	Layout string `json:"layout,omitempty"`
	// Program is the file name of the browser's executable, if the allocator knows it. Version is the browser's
	// version, which the Driver records for browsers that have a profile.
	Program string `json:"program,omitempty"`
	Version string `json:"version,omitempty"`
	// Ref is for the allocator's own use.
	Ref string `json:"ref,omitempty"`
}

// Address returns the URL to dial to reach this particular browser. It prefers Socket, because after a reboot Endpoint
// may belong to an unrelated program.
func (h Handle) Address() string { return cmp.Or(h.Socket, h.Endpoint) }

// Allocator starts, lists and stops browsers. It contains no lease rules. Its methods are called from many goroutines,
// but Start and Stop are never called at the same time for the same browser.
//
// An error that is a [*protocol.Error] reaches the client with its own code.
type Allocator interface {
	// Start starts a browser, and returns once it responds and has a tab. If Start fails, the broker calls Stop.
	Start(context.Context, Surface) (Handle, error)
	// Stop closes a browser gracefully and keeps its profile. It returns nil once the browser is gone, and also if the
	// browser cannot be found.
	Stop(context.Context, Surface) error
	// List returns all existing browsers that belong to this broker, and no others.
	List(context.Context) ([]Surface, error)
	// Close releases the allocator's resources. The browsers keep running, so that the next broker can adopt them.
	Close()
}

// ErrInterrupted marks a start that failed because a process was frozen or killed, so that another start may succeed.
var ErrInterrupted = errors.New("the browser's start was interrupted")

// ErrNoData means that there is nothing to save, because the browser has never been started.
var ErrNoData = errors.New("the browser has no data yet")

// Opener creates a broker's allocator. The new allocator adopts the browsers that an earlier broker left running.
type Opener func(Host) (Allocator, error)

// Host is what the broker gives its allocator.
type Host struct {
	// Known lists the browsers in the broker's stored state.
	Known []Surface
	// Died tells the broker that a browser has died. The allocator calls it as soon as it is certain. It does not
	// block.
	Died func(surface string, cause error)
	Logf func(format string, args ...any)
}

// These are optional interfaces that an Allocator may also implement.
type (
	// Keeper is implemented by allocators whose browsers exit by themselves if the broker goes away and no new broker
	// adopts them.
	Keeper interface {
		// Keep sets how long a browser must keep running without a broker: while any of holders is alive, and until the
		// given time. It does not block.
		Keep(surface string, holders []proc.ID, until time.Time)
	}
	// Checker is implemented by allocators that can detect that a browser is unfit to lend even though it still
	// responds.
	Checker interface {
		// Frozen returns an error if the browser, its shim or its desktop is frozen. It does not block.
		Frozen(surface string) error
	}
	// ClipboardIsolator is implemented by allocators whose browsers may have a clipboard that is not the user's. The
	// broker empties only such a clipboard between holders.
	ClipboardIsolator interface {
		// HasOwnClipboard reports whether the browser's clipboard is certainly not the user's.
		HasOwnClipboard(Surface) bool
	}
	// Profiles is implemented by allocators that can list and erase profiles. The broker ensures that a profile is not
	// in use while it is erased.
	Profiles interface {
		ListProfiles(context.Context) ([]protocol.Profile, error)
		// RemoveProfile erases a profile, and reports whether it existed.
		RemoveProfile(ctx context.Context, name string) (bool, error)
	}
	// UseMarker is implemented by allocators that can list when each profile was last used.
	UseMarker interface {
		// MarkUsed records that a lease has taken or given up a profile just now.
		MarkUsed(profile string)
	}
	// Renamer is implemented by allocators that can rename a profile. The broker ensures that the old profile is not in
	// use while it is renamed.
	Renamer interface {
		// RenameProfile does nothing unless from exists and to does not.
		RenameProfile(ctx context.Context, from, to string) error
	}
	// Saver is implemented by allocators that can make a profile from a browser's data. The broker ensures that the
	// profile is not in use meanwhile.
	Saver interface {
		Profiles
		// SaveProfile creates or replaces a profile, with the cookies and storage of from, and does not disturb from. If
		// from is parked, only its Profile and Private are set. If SaveProfile fails, the profile is as it was.
		SaveProfile(ctx context.Context, from Surface, name string) error
	}
	// Migrator is implemented by allocators whose profiles are stored by another service. That service, and not the
	// broker, performs PDPP's migration of a legacy profile.
	Migrator interface {
		// Migrate makes the next Start with the given PDPP connection profile request the migration.
		Migrate(profile string)
	}
	// Downloader is implemented by allocators that can choose where a throwaway browser saves downloads when its client
	// has not chosen a folder.
	Downloader interface {
		// DownloadUnder makes the browser save such downloads in the Downloads folder under dir.
		DownloadUnder(surface, dir string) error
	}
	// DownloadWatcher is implemented by allocators that can see downloads which no CDP client is following.
	DownloadWatcher interface {
		// Downloading reports whether the browser is known to have a download in progress.
		Downloading(surface string) bool
	}
	// Loginer is implemented by allocators that can open a profile on the user's own screen, so that the user can log
	// in.
	Loginer interface {
		// LoginCommand returns the command line that opens a browser on the named profile. If engine is nil, an existing profile is opened
		// with its own engine, and a new one with Chromium.
		LoginCommand(ctx context.Context, name string, engine *spec.Engine) ([]string, error)
	}
	// Shower is implemented by allocators that show some of their browsers through the desktops that those run on.
	Shower interface {
		// DesktopOf returns the desktop that shows a browser, or nil if it is not shown that way. It does not block.
		DesktopOf(Surface) (desktops Screens, name string)
	}
)

// Screens is the part of a pool of desktops through which a person watches one and takes it over.
type Screens interface {
	Picture(ctx context.Context, name string, width int) ([]byte, error)
	Share(ctx context.Context, name string) (net.Conn, error)
	Controls(ctx context.Context, name string) (drive.Controls, error)
}
