package daemon

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"time"

	"github.com/offstage-dev/offstage/internal/broker"
	"github.com/offstage-dev/offstage/internal/broker/logfile"
	"github.com/offstage-dev/offstage/internal/config"
	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/internal/store"
	"github.com/offstage-dev/offstage/internal/system/home"
	"github.com/offstage-dev/offstage/internal/system/proc"
)

type database interface {
	broker.Store
	io.Closer
}

func databasePath(paths home.Paths) string { return filepath.Join(paths.State, "state.db") }

// openStore opens the store that the settings select. It calls quit if another broker takes the store over.
func openStore(ctx context.Context, s config.Settings, log *logfile.Log, quit context.CancelCauseFunc) (database, error) {
	if s.Postgres != "" {
		return store.OpenPostgres(ctx, s.Postgres, storeHooks(log, quit))
	}
	return store.OpenLocal(ctx, databasePath(s.Paths), store.Recovery{
		Report: func(notice string) {
			log.Printf("warning: %s", notice)
			printStderr("warning: " + notice)
		},
		Salvage: func(damaged bool) lease.Stored { return broker.Salvage(s.Paths, damaged) },
		Running: isRunning,
	})
}

func storeHooks(log *logfile.Log, quit context.CancelCauseFunc) store.Hooks {
	return store.Hooks{Logf: log.Printf, Superseded: func() { quit(store.ErrSuperseded) }}
}

func isRunning(l lease.Record) bool {
	// A tree whose shims were killed may have left processes, which only its restored lease lets the broker find.
	if l.Visited || l.Expires.After(time.Now()) || len(l.Trees) > 0 {
		return true
	}
	for _, h := range l.Survivors() {
		p, err := proc.Reopen(proc.ID(h.Process))
		if err == nil {
			_ = p.Close()
		}
		if !errors.Is(err, proc.ErrGone) {
			return true
		}
	}
	return false
}

// checkDatabase implements "offstaged check". "offstage doctor" runs that command, because it does not link
// SQLite itself.
func checkDatabase(ctx context.Context, inv invocation) error {
	return store.Check(ctx, databasePath(inv.paths))
}
