package local

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/offstage-dev/offstage/internal/proc"
)

// scratch is the folder of all that goes with one browser. Its shim clears it,
// or if that is killed, the broker does.
type scratch string

// traces are what a browser has outside its scratch folder.
type traces struct {
	Temp    string  `json:"temp"`
	Process proc.ID `json:"process"`
}

// data is a throwaway's data folder.
func (s scratch) data() string { return filepath.Join(string(s), "data") }

func (s scratch) tracesFile() string { return filepath.Join(string(s), "traces.json") }

func (s scratch) record(t traces) error {
	text, _ := json.Marshal(t)
	return os.WriteFile(s.tracesFile(), text, 0o600)
}

func (s scratch) clear(ctx context.Context) error {
	var t traces
	if text, err := os.ReadFile(s.tracesFile()); err == nil {
		_ = json.Unmarshal(text, &t)
	}
	// A browser whose shim was killed has lost its pipe, and is closing by itself.
	if p, err := proc.Reopen(t.Process); err == nil {
		defer p.Close()
		defer time.AfterFunc(closePatience, func() { kill(p) }).Stop()
		defer context.AfterFunc(ctx, func() { _ = p.Close() })()
		if p.Wait() != nil {
			return fmt.Errorf("process %d has not ended: %w", t.Process.PID, ctx.Err())
		}
	}
	if err := os.RemoveAll(t.Temp); err != nil {
		return err
	}
	return os.RemoveAll(string(s))
}
