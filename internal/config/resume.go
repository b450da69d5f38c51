package config

import (
	"encoding/json"
	"os"

	"github.com/offstage-dev/offstage/internal/system/home"
	"github.com/offstage-dev/offstage/internal/system/proc"
)

// remembered is the stored form of a broker's settings. It lets whoever restarts a crashed broker give it the
// same settings.
type remembered struct {
	Boot string `json:"boot"`
	Given
}

// Remember saves the settings that a broker was given. They are valid until Forget is called or the machine reboots.
func Remember(paths home.Paths, given Given) error {
	if given.Origin != nil {
		given.Origin = given.Origin.forSuccessor()
	}
	text, err := json.Marshal(remembered{Boot: proc.Boot(), Given: given})
	if err != nil {
		return err
	}
	draft := paths.Resume() + ".new"
	if err := os.WriteFile(draft, text, 0o600); err != nil {
		return err
	}
	return os.Rename(draft, paths.Resume())
}

// Recall returns the settings that Remember saved. It reports false if there are none, as after the broker
// was stopped.
func Recall(paths home.Paths) (Given, bool) {
	var r remembered
	text, err := os.ReadFile(paths.Resume())
	if err != nil || json.Unmarshal(text, &r) != nil || r.Boot != proc.Boot() {
		return Given{}, false
	}
	return r.Given, true
}

// Forget undoes Remember.
func Forget(paths home.Paths) { _ = os.Remove(paths.Resume()) }
