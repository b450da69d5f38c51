package sim_test

import (
	"bytes"
	"flag"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/offstage-dev/offstage/internal/store"
	"github.com/offstage-dev/offstage/internal/testing/sim"
)

var (
	seeds = flag.Uint64("seeds", 1000, "how many seeds to run")
	first = flag.Uint64("first", 1, "the seed to begin with")
	story = flag.Bool("history", false, "print the first seed's history, and run no other")
)

func TestSeeds(t *testing.T) {
	if *story {
		if _, err := sim.Run(*first, sim.NewMemory(), os.Stdout); err != nil {
			t.Fatal(err)
		}
		return
	}
	defer debug.SetGCPercent(debug.SetGCPercent(2000)) // a run allocates a lot and keeps little
	var taken, steps atomic.Uint64
	var workers sync.WaitGroup
	began := time.Now()
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for n := taken.Add(1); n <= *seeds && !t.Failed(); n = taken.Add(1) {
				seed := *first + n - 1
				took, err := sim.Run(seed, sim.NewMemory(), nil)
				if steps.Add(uint64(took)); err != nil {
					t.Errorf("%v\nsee it with: go test ./internal/testing/sim -run Seeds -history -first %d", err, seed)
				}
			}
		})
	}
	workers.Wait()
	if !t.Failed() {
		t.Logf("%d seeds and %d steps, at %.0f seeds a second", *seeds, steps.Load(), float64(*seeds)/time.Since(began).Seconds())
	}
}

func TestASeedIsOneHistory(t *testing.T) {
	for seed := range uint64(20) {
		var once, again bytes.Buffer
		_, _ = sim.Run(seed, sim.NewMemory(), &once)
		_, _ = sim.Run(seed, sim.NewMemory(), &again)
		if once.Len() == 0 || !bytes.Equal(once.Bytes(), again.Bytes()) {
			t.Errorf("seed %d does not replay", seed)
		}
	}
}

func TestOverSQLite(t *testing.T) {
	for seed := range uint64(20) {
		db, err := store.OpenSQLite(t.Context(), filepath.Join(t.TempDir(), "state.db"))
		if err != nil {
			t.Fatal(err)
		}
		if _, err := sim.Run(seed, db, nil); err != nil {
			t.Error(err)
		}
		_ = db.Close()
	}
}
