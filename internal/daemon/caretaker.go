package daemon

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/offstage-dev/offstage/internal/broker"
	"github.com/offstage-dev/offstage/internal/broker/logfile"
	"github.com/offstage-dev/offstage/internal/config"
	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/internal/store"
	"github.com/offstage-dev/offstage/internal/system/claim"
	"github.com/offstage-dev/offstage/internal/system/home"
	"github.com/offstage-dev/offstage/internal/system/ipc"
)

const (
	// busyDelay and idleDelay are how long the broker waits after the last deletion before it restores its
	// files. Recreating a file in the middle of an rm -r would make the rm fail. A broker that has leases to
	// store uses the shorter delay.
	busyDelay = 200 * time.Millisecond
	idleDelay = time.Second
	// arrivalDelay is how long the broker waits to accept a client that connected just before the socket was removed.
	arrivalDelay = 100 * time.Millisecond
	// minLifetime gives the client that started the broker time to connect, however short --idle-exit is.
	minLifetime = 2 * time.Second
	// sharedFile exists in the state folder once the HTTP address has been given out.
	sharedFile = "http-shared"
)

// caretaker restores a live broker's files when they are deleted, and ends a broker that is no longer needed.
// It waits for events, and never polls.
type caretaker struct {
	settings config.Settings
	given    config.Given
	claim    *claim.Claim
	broker   *broker.Broker
	db       database
	log      *logfile.Log

	shared atomic.Bool // the HTTP address has been given out

	mu    sync.Mutex
	files map[string][]byte // the small files in the state folder, by name

	// The remaining fields are used only by run.
	revived *broker.Activity // the activity when the deleted state folder was recreated without a client asking, or nil
}

func newCaretaker(s config.Settings, given config.Given, c *claim.Claim, b *broker.Broker, db database, log *logfile.Log) *caretaker {
	k := &caretaker{settings: s, given: given, claim: c, broker: b, db: db, log: log, files: map[string][]byte{}}
	for _, name := range []string{"token", "http-port", sharedFile} {
		if content, err := os.ReadFile(k.inState(name)); err == nil {
			k.files[name] = content
		}
	}
	_, shared := k.files[sharedFile]
	k.shared.Store(shared)
	return k
}

func (k *caretaker) inState(name string) string { return filepath.Join(k.settings.Paths.State, name) }

// shareHTTP records that a client has been told the HTTP address. An HTTP client cannot start a broker, so
// from now on neither this broker nor its successors may exit when idle.
func (k *caretaker) shareHTTP() {
	k.mu.Lock()
	defer k.mu.Unlock()
	if !k.shared.Swap(true) {
		k.files[sharedFile] = nil
		_ = os.WriteFile(k.inState(sharedFile), nil, 0o600)
	}
}

// forget removes the files from which a successor would resume. It is called when the broker is stopped
// rather than restarted.
func (k *caretaker) forget() {
	config.Forget(k.claim.Paths())
	forgetPrograms(k.settings.Paths)
	_ = os.Remove(k.inState(sharedFile))
}

func (k *caretaker) servesHTTP() bool { return k.settings.HTTP != "" || k.shared.Load() }

func (k *caretaker) exitsWhenIdle() bool {
	return runtime.GOOS != "windows" && k.given.Origin.Automatic && k.settings.IdleExit > 0 && !k.servesHTTP()
}

// run returns errUnneeded or errAbandoned when the broker is no longer needed.
var (
	errUnneeded  = errors.New("it has had no client and nothing to keep for the time that --idle-exit gives")
	errAbandoned = errors.New("its state folder was deleted, and it has nothing to keep")
)

// run restores deleted files until the broker should exit, and returns the reason. It returns nil once ctx has ended.
func (k *caretaker) run(ctx context.Context) error {
	deleted := make(chan struct{}, 1)
	watch := func() (stop func()) {
		paths := k.claim.Paths()
		dirs := []string{paths.State, paths.Runtime, filepath.Dir(paths.Pipe)}
		if filepath.IsAbs(k.settings.Log) {
			dirs = append(dirs, filepath.Dir(k.settings.Log))
		}
		return watchFolders(dirs, func() {
			select {
			case deleted <- struct{}{}:
			default:
			}
		})
	}
	stopWatching := watch()
	defer func() { stopWatching() }()

	began := time.Now()
	var idle <-chan time.Time
	settled := time.After(busyDelay) // something may have been deleted before the watch began
	postponed := false               // the state folder is gone, and is not needed yet
	for activity, restartIdle := k.broker.Activity(), true; ; {
		if restartIdle {
			if idle = nil; activity.Occupancy == lease.Empty && k.exitsWhenIdle() {
				idle = time.After(max(k.settings.IdleExit, minLifetime-time.Since(began)))
			}
		}
		var reason error
		asked := false
		restartIdle = false
		select {
		case <-ctx.Done():
			return nil
		case <-k.broker.OccupancyChanged():
			activity, restartIdle = k.broker.Activity(), true
			if settled == nil && (postponed || k.revived != nil) {
				settled = time.After(busyDelay)
			}
			continue
		case <-deleted:
			if settled = time.After(idleDelay); activity.Occupancy == lease.Busy {
				settled = time.After(busyDelay)
			}
			continue
		case <-k.claim.Asked():
			asked, k.revived = true, nil
		case <-idle:
			reason, restartIdle = errUnneeded, true
		case <-settled:
			settled = nil
		}

		activity = k.broker.Activity()
		gone := k.claim.StateDeleted()
		if k.revived != nil && k.revived.Connections != activity.Connections {
			k.revived = nil // a client has used the folder again
		}
		if !asked && (gone || k.revived != nil) && !k.servesHTTP() {
			reason = errAbandoned
		}
		if reason != nil && activity.Occupancy == lease.Empty {
			if k.closeIfUnused(activity) {
				return reason
			}
			asked = true
		}
		if postponed = gone && !asked && activity.Occupancy != lease.Busy; postponed {
			continue
		}
		if gone && !asked {
			k.revived = new(activity)
		}
		restored, err := k.restore(ctx)
		switch {
		case errors.Is(err, claim.ErrLost):
			return err
		case errors.Is(err, net.ErrClosed):
			return nil
		case err != nil:
			k.log.Printf("cannot restore the broker's files: %v", err)
		}
		if len(restored) > 0 {
			k.log.Printf("restored what was deleted: %s", strings.Join(restored, ", "))
			stopWatching()
			stopWatching = watch() // the folders may be new ones
			settled = time.After(idleDelay)
		}
	}
}

// retire stops the desktops of a broker that is no longer needed. It keeps the saved settings for the next broker.
func (k *caretaker) retire(ctx context.Context, reason error) {
	k.log.Printf("the broker is ending: %v", reason)
	if errors.Is(reason, claim.ErrLost) {
		return // the running processes now belong to the other broker
	}
	ctx, cancel := context.WithTimeout(ctx, stopTimeout)
	defer cancel()
	if _, err := k.broker.Stop(ctx, false); err != nil {
		k.log.Printf("%v", err)
	}
}

// closeIfUnused stops listening unless a client arrives first, and reports whether it stopped. It removes the
// socket file before closing the listener, so that a client is either served, or finds no broker and starts
// one.
func (k *caretaker) closeIfUnused(before broker.Activity) bool {
	if !k.claim.StateDeleted() {
		_ = os.Remove(k.claim.Paths().Pipe)
	}
	select {
	case <-k.claim.Asked():
		return false
	case <-time.After(arrivalDelay):
	}
	if k.broker.Activity() != before {
		return false
	}
	_ = k.claim.Close()
	return true
}

// restore recreates the broker's missing files, and returns their paths.
func (k *caretaker) restore(ctx context.Context) ([]string, error) {
	var restored []string
	var failures error
	// The socket is restored last, so that the other files exist by the time a client can connect.
	socket, err := k.claim.Restore(ctx, func(paths home.Paths) {
		ensure := func(path string, create func() error) {
			if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
				restored, failures = append(restored, path), errors.Join(failures, create())
			}
		}
		if filepath.IsAbs(k.settings.Log) {
			ensure(k.settings.Log, func() error { k.log.Reopen(); return nil })
		}
		ensure(k.inState(crashLog), func() error { logCrashes(paths.State); return nil })
		ensure(paths.Resume(), func() error { return config.Remember(paths, k.given) })
		k.mu.Lock()
		for name, content := range k.files {
			ensure(k.inState(name), func() error { return os.WriteFile(k.inState(name), content, 0o600) })
		}
		k.mu.Unlock()
		if db, ok := k.db.(*store.Local); ok {
			files, err := db.Restore(ctx)
			restored, failures = append(restored, files...), errors.Join(failures, err)
		}
		if len(restored) > 0 {
			k.broker.RestoreFolders()
		}
	})
	return append(restored, socket...), errors.Join(err, failures)
}

// removeRevived deletes the state folder again if the broker recreated it and no client has used it since. It
// removes only the broker's own files and empty folders. The database must be closed first.
func (k *caretaker) removeRevived() {
	if k.revived == nil {
		return
	}
	paths := k.claim.Paths()
	k.forget()
	files := append(store.Files(databasePath(paths)), ipc.Files(paths.Pipe)...)
	for _, name := range []string{"token", "http-port", crashLog, "run", filepath.Base(paths.Log)} {
		files = append(files, k.inState(name))
	}
	for _, path := range files {
		_ = os.Remove(path)
	}
	removeEmptyFolders(paths.State)
}

func removeEmptyFolders(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.IsDir() {
			removeEmptyFolders(filepath.Join(dir, entry.Name()))
		}
	}
	_ = os.Remove(dir)
}
