package sim_test

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/sim"
)

// eventOrEffect matches the method that makes a type a lease.Event or a lease.Effect.
var eventOrEffect = regexp.MustCompile(`(?m)^func \((?:\w+ )?([A-Z]\w*)\) (?:apply|isEffect)\(`)

func TestEveryEventAndEffectIsReached(t *testing.T) {
	files, _ := filepath.Glob("../../lease/*.go")
	var missing []string
	for _, file := range files {
		source, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range eventOrEffect.FindAllSubmatch(source, -1) {
			missing = append(missing, string(match[1]))
		}
	}
	if !slices.Contains(missing, "Acquire") || !slices.Contains(missing, "Reply") {
		t.Fatalf("the events and effects were not found in the source, only %v", missing)
	}
	for seed := uint64(1); seed <= 500 && len(missing) > 0; seed++ {
		var history bytes.Buffer
		_, _ = sim.Run(seed, sim.NewMemory(), &history)
		missing = slices.DeleteFunc(missing, func(name string) bool { return bytes.Contains(history.Bytes(), []byte(" lease."+name+" ")) })
	}
	if len(missing) > 0 {
		t.Errorf("no history has %v; make the simulator produce and check them", missing)
	}
}
