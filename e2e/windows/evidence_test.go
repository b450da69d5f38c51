//go:build windows

package windows

import (
	"image/png"
	"path/filepath"
	"strings"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
)

func TestEvidenceShowsAWindowThatHasClosed(t *testing.T) {
	r := newRig(t)
	run := r.Start("offstage", "run", "--artifacts", `out\new`, "--", "notepad")
	lease, c := r.AwaitLeases(1)[0].Lease, r.Client()
	var after int64
	rig.Await(t, "a frame with a window", func() bool {
		var frame struct {
			Time     int64
			Occupied bool
		}
		rig.Check(t, c.Call(r.Context(), "frame", map[string]any{"lease": lease, "desktop": true, "after": after, "wait_ms": 1000}, &frame))
		after = max(after, frame.Time)
		return frame.Occupied
	})
	for pid, command := range r.Processes() {
		if command = strings.ToLower(command); strings.Contains(command, "notepad") && !strings.Contains(command, "offstage") {
			rig.Kill(pid)
		}
	}
	folder := rig.Match(t, run.Wait().Stderr, `exited with status \d+; the evidence is in (.*)\n`)[1]
	rig.Equal(t, "its parent", filepath.Dir(folder), filepath.Join(r.Dir, `out\new`))
	rig.Match(t, r.Read(filepath.Join(folder, "summary.json")), `(?s)"program": "notepad".*"desktop.png"`)
	_, err := png.Decode(strings.NewReader(r.Read(filepath.Join(folder, "desktop.png"))))
	rig.Check(t, err)
}
