package config

import (
	"encoding/json"
	"os"

	"github.com/offstage-dev/offstage/internal/home"
	"github.com/offstage-dev/offstage/internal/proc"
)

// remembered lets whoever brings a crashed broker back give it the settings it had.
type remembered struct {
	Boot string `json:"boot"`
	Given
}

// Remember records what a broker was given, until Forget or the next boot.
func Remember(paths home.Paths, given Given) error {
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

// Recall returns what the last broker was given, unless it was stopped for good.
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
