// Package browser says what an allocator is. Each kind has a package below this one.
package browser

import (
	"cmp"
	"context"
	"time"

	"github.com/offstage-dev/offstage/internal/proc"
	"github.com/offstage-dev/offstage/protocol"
)

// NeedsDesktop begins the error of a start that failed for want of a desktop.
const NeedsDesktop = "a headed browser needs a desktop"

// Surface is one browser, as an allocator sees it.
type Surface struct {
	ID       string
	Profile  string // "" for a throwaway
	CopyOf   string // the profile whose logins a throwaway starts with
	Headless bool
	// Untidy says that a browser which will outlive its Stop may have a holder's tabs.
	Untidy bool
	// Handle is what Start returned. It is empty if Start failed, or its broker died first.
	Handle
}

// Handle is how a started browser is found again. It is stored: add to it, and change nothing.
type Handle struct {
	// Endpoint is the URL under which the browser answers /json/version.
	Endpoint string `json:"endpoint"`
	// Socket is the URL of the browser's own WebSocket, which no later browser at Endpoint will have.
	// The broker finds it out, if Start has not.
	Socket string `json:"socket,omitempty"`
	// Ref is for the allocator's own use.
	Ref string `json:"ref,omitempty"`
}

// Address is what to dial for this very browser. After a reboot its Endpoint may be a stranger's.
func (h Handle) Address() string { return cmp.Or(h.Socket, h.Endpoint) }

// Allocator starts, lists and stops browsers. It holds no lease rules, and is
// called from many goroutines, though never to start and stop one surface at once.
//
// An error that is a [*protocol.Error] reaches the client with its own code.
type Allocator interface {
	// Start returns once the browser answers and has a tab. If it fails, Stop follows.
	Start(context.Context, Surface) (Handle, error)
	// Stop closes a browser gracefully and keeps its profile. Nil means that it
	// has gone, which one that cannot be found has.
	Stop(context.Context, Surface) error
	// List returns all of this broker's browsers that exist, and nobody else's.
	List(context.Context) ([]Surface, error)
	// Close lets go of the browsers, which run on for the next broker.
	Close()
}

// Opener makes a broker's allocator, which adopts what an earlier broker left.
type Opener func(Host) (Allocator, error)

// Host is what the broker gives its allocator.
type Host struct {
	// Known are the surfaces that the broker had stored.
	Known []Surface
	// Died reports a browser's death as soon as it is certain. It does not block.
	Died func(surface string, cause error)
	Logf func(format string, args ...any)
}

// What only some allocators can do.
type (
	// Keeper has browsers that end by themselves if no broker returns.
	Keeper interface {
		// Keep says whom a browser must outlive in that case. It does not block.
		Keep(surface string, holders []proc.ID, until time.Time)
	}
	// Profiles can list and erase profiles. The broker sees to it that nobody uses one meanwhile.
	Profiles interface {
		ListProfiles(context.Context) ([]protocol.Profile, error)
		// RemoveProfile says whether there was one.
		RemoveProfile(ctx context.Context, name string) (bool, error)
	}
	// Renamer can give a profile another name. The broker sees to it that nobody uses the old one meanwhile.
	Renamer interface {
		// RenameProfile does nothing unless from exists and to does not.
		RenameProfile(ctx context.Context, from, to string) error
	}
	// Migrator leaves PDPP's migration of a legacy profile to whoever keeps the profiles.
	Migrator interface {
		// Migrate has the next start of a connection's profile ask for that.
		Migrate(profile string)
	}
	// Loginer can open a profile on the user's own screen.
	Loginer interface {
		// LoginCommand returns the command line that does so.
		LoginCommand(name string) ([]string, error)
	}
)
