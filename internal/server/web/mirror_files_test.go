package web

import (
	"encoding/json"
	"strings"
	"testing"
)

// The page checks the limits first, so only another client of its socket can reach these.
func TestAChoiceOfFilesPastALimitIsRefusedAndNotKept(t *testing.T) {
	for name, c := range map[string]struct{ files, size int }{"files": {maxFiles + 1, 0}, "bytes": {51, 1 << 20}} {
		m := &mirror{control: &control{}}
		m.control.chooser = &chooser{dialog: m.newDialog(dialog{Type: "file"})}
		part := filePart{Data: make([]byte, c.size)}
		if err := json.Unmarshal([]byte(`{"id": 1, "file": {"name": "a"}}`), &part); err != nil {
			t.Fatal(err)
		}
		for range c.files {
			m.control.receive(part)
		}
		if kept := len(m.control.chooser.parts); kept > 0 {
			t.Errorf("with too many %s, %d parts were kept", name, kept)
		}
		m.answerChooser(t.Context(), answer{ID: 1, Accept: true})
		if f := m.control.chooser; f == nil || f.tooMuch() || !strings.Contains(f.dialog.Problem, "at most 1000 files, with at most 50 MB") {
			t.Errorf("with too many %s, the person was not asked again: %+v", name, f)
		}
	}
}
