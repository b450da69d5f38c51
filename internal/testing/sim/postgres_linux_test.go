package sim_test

import (
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/offstage-dev/offstage/internal/store"
	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/internal/testing/sim"
)

func TestOverPostgres(t *testing.T) {
	url := rig.Postgres(t).URL()
	admin, err := pgx.Connect(t.Context(), url)
	rig.Check(t, err)
	defer admin.Close(t.Context())
	for seed := range uint64(20) {
		_, err := admin.Exec(t.Context(), fmt.Sprint("CREATE SCHEMA s", seed))
		rig.Check(t, err)
		db, err := store.OpenPostgres(t.Context(), fmt.Sprint(url, "&search_path=s", seed), store.Hooks{})
		rig.Check(t, err)
		if _, err := sim.Run(seed, db, nil); err != nil {
			t.Error(err)
		}
		_ = db.Close()
	}
}
