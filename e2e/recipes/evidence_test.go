//go:build linux

package recipes

import (
	"path/filepath"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/offstage-dev/offstage/internal/testing/rig"
)

// The upload is GitHub's own step, so the test checks when it would run, and what it would find.
func TestCIJobUploadsTheEvidence(t *testing.T) {
	p := newProject(t, "npm", "xterm", "ffmpeg")
	p.Write("package.json", `{"scripts": {"test": "sh test.sh"}}`)
	p.Write("test.sh", `xterm -e sleep 999 & offstage windows "$OFFSTAGE_LEASE" --wait --timeout 5m; exit 1`)
	var workflow struct {
		Jobs map[string]struct {
			Steps []struct {
				Run, Uses, If string
				With          struct{ Path string }
			}
		}
	}
	rig.Check(t, yaml.Unmarshal([]byte(p.recipe("Uploading the evidence of a failed job")), &workflow))
	var failed bool
	var uploaded []string
	for _, step := range workflow.Jobs["test"].Steps {
		switch runs := map[string]bool{"": !failed, "failure()": failed, "always()": true}[step.If]; {
		case !runs:
		case step.Run != "":
			failed = p.Run("sh", "-ec", step.Run).Code != 0 || failed
		case step.With.Path != "":
			rig.Match(t, step.Uses, `^actions/upload-artifact@`)
			files, _ := filepath.Glob(filepath.Join(p.Dir, step.With.Path, "*", "*"))
			for _, file := range files {
				uploaded = append(uploaded, filepath.Base(file))
			}
		}
	}
	rig.Equal(t, "what is uploaded", uploaded, []string{"desktop.log", "desktop.png", "desktop.webm", "summary.json"})
	rig.Await(t, "every process to end", func() bool { return len(p.Processes()) == 0 })
}
