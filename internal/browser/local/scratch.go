package local

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/offstage-dev/offstage/internal/system/proc"
)

// scratch is the folder for the files that are deleted when a browser ends. The browser's shim deletes it, or the
// broker does if the shim was killed.
type scratch string

// traces records what must be cleaned up outside a browser's scratch folder: its temporary folder and its process.
type traces struct {
	Temp    string  `json:"temp"`
	Process proc.ID `json:"process"`
}

// data returns the user data folder of a throwaway browser.
func (s scratch) data() string { return filepath.Join(string(s), "data") }

func (s scratch) tracesFile() string { return filepath.Join(string(s), "traces.json") }

// record replaces the traces in one step, so that a process that is killed meanwhile does not lose the earlier ones.
func (s scratch) record(t traces) error {
	text, _ := json.Marshal(t)
	if err := os.WriteFile(s.tracesFile()+".new", text, 0o600); err != nil {
		return err
	}
	return os.Rename(s.tracesFile()+".new", s.tracesFile())
}

// createTemp creates a browser's folder for temporary files. It records the name first, so that the folder is found
// again even if this process is killed.
func (s scratch) createTemp() (string, error) {
	temp := filepath.Join(tempRoot(), "offstage-"+strings.ToLower(rand.Text()[:10]))
	if err := s.record(traces{Temp: temp}); err != nil {
		return "", err
	}
	if err := os.Mkdir(temp, 0o700); err != nil {
		return "", errors.Join(err, os.Remove(s.tracesFile())) // a folder of that name is not ours to delete
	}
	return temp, nil
}

func (s scratch) traces() (t traces) {
	if text, err := os.ReadFile(s.tracesFile()); err == nil {
		_ = json.Unmarshal(text, &t)
	}
	return t
}

func (s scratch) clear(ctx context.Context) error {
	t := s.traces()
	// A browser whose shim was killed has lost its pipe, and is closing by itself.
	if p, err := proc.Reopen(t.Process); err == nil {
		defer p.Close()
		defer time.AfterFunc(closeTimeout, func() { kill(p) }).Stop()
		defer context.AfterFunc(ctx, func() { _ = p.Close() })()
		if p.Wait() != nil {
			return fmt.Errorf("process %d has not ended: %w", t.Process.PID, ctx.Err())
		}
	}
	if err := errors.Join(os.RemoveAll(t.Temp), s.removeMemory()); err != nil {
		return err
	}
	return os.RemoveAll(string(s))
}
