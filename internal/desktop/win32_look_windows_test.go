package desktop_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/offstage-dev/offstage/internal/desktop"
	"github.com/offstage-dev/offstage/internal/shim"
	"github.com/offstage-dev/offstage/internal/testing/rig"
)

// The test binary's picture shim behaves as if a hung window had blocked it. Under Wine, no real window can do that.
func init() {
	shim.Main(shim.Roles{"picture": func([]string) int {
		_ = os.WriteFile(os.Getenv("PID_FILE"), fmt.Appendln(nil, os.Getpid()), 0o600)
		time.Sleep(time.Hour)
		return 0
	}})
}

func TestAPictureThatHangsIsKilledAndHoldsUpNoOther(t *testing.T) {
	pool, _, err := desktop.Open(desktop.Options{})
	rig.Check(t, err)
	defer pool.Close()
	name := rand.Text()
	_, err = pool.Prepare(t.Context(), name, desktop.Spec{})
	rig.Check(t, err)
	for range 2 {
		pidFile := filepath.Join(t.TempDir(), "pid")
		t.Setenv("PID_FILE", pidFile)
		ctx, giveUp := context.WithCancel(t.Context())
		failed := make(chan error, 1)
		go func() {
			_, err := pool.Picture(ctx, name, 0)
			failed <- err
		}()
		var pid int
		rig.Await(t, "a process to draw in", func() bool {
			text, _ := os.ReadFile(pidFile)
			_, err := fmt.Sscanln(string(text), &pid)
			return err == nil
		})
		giveUp()
		rig.Equal(t, "the error", <-failed, context.Canceled)
		rig.Equal(t, "whether the process runs", rig.Alive(pid), false)
	}
}
