package daemon

import (
	"context"
	"io"
	"path/filepath"

	"github.com/offstage-dev/offstage/internal/broker"
	"github.com/offstage-dev/offstage/internal/config"
	"github.com/offstage-dev/offstage/internal/logfile"
	"github.com/offstage-dev/offstage/internal/store"
)

type database interface {
	broker.Store
	io.Closer
}

// openStore opens the store that the settings name. It calls quit if another broker takes that over.
func openStore(ctx context.Context, s config.Settings, log *logfile.Log, quit context.CancelCauseFunc) (database, error) {
	if s.Postgres == "" {
		return store.OpenSQLite(ctx, filepath.Join(s.Paths.State, "state.db"))
	}
	return store.OpenPostgres(ctx, s.Postgres, store.Hooks{Logf: log.Printf, Superseded: func() { quit(store.ErrSuperseded) }})
}
