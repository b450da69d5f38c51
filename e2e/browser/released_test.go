//go:build linux

package browser

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/offstage-dev/offstage/internal/browser/devtools"
	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

// Each folder is a home as a released version's broker left it on being killed. Add to them, and change none.
//
// Lease 1 has a TTL (moved to the year 2100), a key, a slot and two ports. Lease 2 was held by a process of
// another boot. A profile has an entry in localStorage and a warm browser (moved to port 1), and a PDPP run has been barred.
func TestWhatAReleasedVersionStoredOpensWhole(t *testing.T) {
	homes, _ := filepath.Glob(filepath.Join(rig.Root(), "e2e", "testdata", "state", "*"))
	if len(homes) == 0 {
		t.Fatal("there are no folders to open")
	}
	for _, home := range homes {
		t.Run(filepath.Base(home), func(t *testing.T) {
			w := newWorld(t)
			w.StopBroker()
			rig.Check(t, os.RemoveAll(w.Home))
			rig.Check(t, os.CopyFS(w.Home, os.DirFS(home)))
			w.Broker()

			status, api := w.Status(), w.API()
			rig.Equal(t, "the settings and the token", []any{status.Broker.Max, api.Token}, []any{5, "RELEASED"})
			l := w.AwaitLeases(1)[0]
			rig.Equal(t, "the lease", []any{l.Lease, l.Slot, l.Ports, l.Tag}, []any{int64(1), 1, []int{28000, 28001}, "nightly ✓"})
			again := api.Take(`{"desktop": false, "ports": 2, "key": "job 7"}`)
			rig.Equal(t, "the key's lease and its file", fmt.Sprint(again.Lease, w.Read(again.Env["OFFSTAGE_DIR"]+"/notes")), "1kept\n")
			api.Expect(409, "POST /browser-surface/leases", `{"run_id": "barred", "connector_id": "c"}`)

			const name = "Work (José)"
			rig.Equal(t, "the profile", rig.Decode[[]protocol.Profile](t, w.Must("offstage", "profile", "ls", "--json"))[0].Name, name)
			h := w.take(want{Profile: name, Headless: true})
			if h.Lease <= 3 {
				t.Errorf("lease id %d was used before", h.Lease)
			}
			p := w.tabAt(h.Browser.CDPURL)
			rig.Check(t, p.conn.CallIn(w.Context(), p.session, "Page.navigate", devtools.Params{"url": "file://" + w.Write("page.html", "")}, nil))
			rig.Await(t, "the login", func() bool { user, _ := p.try("localStorage.user"); return user == "ada" })
		})
	}
}
