//go:build linux

package browser

import (
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
)

func TestAToolThatLaunchesOffstagedLeavesARetainedBrowsersTabs(t *testing.T) {
	w := newWorld(t)
	request := want{Profile: "work", Headless: true, Retain: true}
	h := w.take(request)
	h.visit().eval(`sessionStorage.user = "ada"`)
	h.release()

	w.Must("offstage", "run", "--profile", "work", "--headless", "--retain", "--",
		"sh", "-c", "offstaged --remote-debugging-pipe --user-data-dir=unused 3</dev/null 4>/dev/null")

	rig.Equal(t, "the login", w.take(request).visit().eval("String(sessionStorage.user)"), "ada")
}
