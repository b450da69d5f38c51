//go:build linux

package firefox

import (
	"path/filepath"
	"testing"

	"github.com/offstage-dev/offstage/internal/browser/profile"
	"github.com/offstage-dev/offstage/internal/testing/rig"
)

func TestWhatCannotWorkIsRefusedByName(t *testing.T) {
	w := newWorld(t)
	w.Write(w.Home+"/config.toml", "[preset.other]\nbrowser-path = '"+w.Write("other", "#!/bin/sh\necho Chromium 1")+"'\n"+
		"[preset.broken]\nbrowser-path = '"+w.Write("broken", "#!/bin/sh\necho Mozilla Firefox; [ $1 = --version ] || exit 3")+"'\n")
	_, err := profile.Store(filepath.Join(w.Home, "profiles")).Open("older")
	rig.Check(t, err)
	for pattern, flags := range map[string][]string{
		`cannot be lent on demand`:                            {"--on-demand"},
		`"older" belongs to Chromium.*profile-mode`:           {"--profile", "older"},
		`"older" belongs to Chromium.*drop --firefox`:         {"--profile", "older", "--copy"},
		`preset other: \S+ is not a Firefox.*Chromium 1`:      {"--preset", "other"},
		`exited with status 3 as it started: Mozilla Firefox`: {"--preset", "broken", "--profile", "new"},
	} {
		rig.Match(t, w.Exits(125, "offstage", "run", "--firefox", "--headless", flags, "--", "true").Stderr, pattern)
	}
	w.Setenv("DISPLAY", "unused")
	rig.Match(t, w.Run("offstage", "profile", "login", "--firefox", "older").Stderr, `belongs to Chromium`)
	rig.Match(t, w.Must("offstage", "profile", "ls"), `^PROFILE.*\nolder +stopped .*$`)
	rig.Match(t, w.Dial().Askf(`{"op":"lease","browser":{"engine":"webkit"}}`), `bad-request.*engine \\"webkit\\" is neither`)
	rig.Match(t, w.Run("offstage", "doctor").Stdout, `ok +firefox +\S+/firefox\S* \(Mozilla Firefox \d+`)
}
