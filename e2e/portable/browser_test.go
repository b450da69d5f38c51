//go:build !wine

package portable

import (
	"runtime"
	"testing"

	"github.com/offstage-dev/offstage/internal/browser/chromium"
	"github.com/offstage-dev/offstage/internal/browser/devtools"
	"github.com/offstage-dev/offstage/internal/rig"
	"github.com/offstage-dev/offstage/protocol"
)

func TestTheInstalledBrowserKeepsAProfilesCookie(t *testing.T) {
	if _, err := chromium.Find(""); err != nil {
		rig.Lacks(t, err.Error())
	}
	r := newRig(t)
	r.Broker("--spares", 0)
	use := func(headless bool, chore func(*devtools.Conn)) {
		grant, c := r.Lease(protocol.LeaseRequest{Browser: &protocol.BrowserRequest{Profile: "work", Headless: headless}})
		conn, err := devtools.Dial(r.Context(), grant.Browser.CDPURL)
		rig.Check(t, err)
		defer conn.Close()
		chore(conn)
		rig.Check(t, c.Release(r.Context(), grant.Lease))
		r.Must("offstage", "end", "--surface", grant.Browser.Surface)
	}
	use(true, func(conn *devtools.Conn) {
		rig.Check(t, conn.SetCookies(r.Context(), devtools.Cookies{{"name": "login", "value": "kept", "url": "http://127.0.0.1/", "expires": 4e9}}))
	})
	use(runtime.GOOS == "darwin", func(conn *devtools.Conn) {
		cookies, err := conn.Cookies(r.Context())
		rig.Check(t, err)
		rig.Equal(t, "the number of cookies", len(cookies), 1)
		rig.Equal(t, "the cookie", cookies[0]["value"], "kept")
	})
}
