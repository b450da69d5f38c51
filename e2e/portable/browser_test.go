//go:build !wine

package portable

import (
	"runtime"
	"testing"

	"github.com/offstage-dev/offstage/internal/browser/chromium"
	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

func TestTheInstalledBrowserKeepsAProfilesCookie(t *testing.T) {
	if _, err := chromium.Find(""); err != nil {
		rig.Lacks(t, err.Error())
	}
	r := newRig(t)
	r.Broker("--spares", 0)
	use := func(headless bool, chore func(endpoint string)) {
		grant, c := r.Lease(protocol.LeaseRequest{Browser: &protocol.BrowserRequest{Profile: "work", Headless: headless}})
		chore(grant.Browser.CDPURL)
		rig.Check(t, c.Release(r.Context(), grant.Lease))
		r.Must("offstage", "end", "--surface", grant.Browser.Surface)
	}
	use(true, func(endpoint string) { r.LogIn(endpoint, "ada") })
	use(runtime.GOOS == "darwin", func(endpoint string) { rig.Equal(t, "the login", r.User(endpoint), "ada") })
}
