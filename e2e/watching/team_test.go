//go:build linux

package watching

import (
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
)

func TestAMembersPageShowsTheirOwnAndAnAdminsShowsWhose(t *testing.T) {
	w := newWorld(t, "--trust-members", "--browsers", 1)
	admin, ada := w.API(), w.API()
	ada.Token = w.Must("offstage", "token", "add", "ada", "--browsers", 1)
	hers := ada.Take(`{"browser": {"headless": true, "profile": "work"}, "tag": "hers", "ttl_ms": 3600000}`)
	his := admin.Take(`{"browser": {"on_demand": true, "profile": "work"}, "tag": "his", "ttl_ms": 3600000}`)
	for _, as := range []rig.API{ada, admin} {
		go as.Try(w.Context(), "POST /v1/leases", `{"browser": {"headless": true}, "tag": "next", "wait": true}`)
	}
	w.AwaitWaiters(2)

	u := w.user()
	visit := func(as rig.API) {
		u.show("another site")
		u.open(rig.Match(t, as.Expect(200, "POST /v1/ui", `{"once": true}`), `"url":"([^"]+)"`)[1])
	}
	visit(admin)
	u.reads(card(hers.Lease), "ada: hers", "ada: work")
	u.reads(card(his.Lease), "his")
	u.reads("#queue", "ada: next")

	visit(ada)
	u.reads("#queue", "1 of yours, 1 of other users'", "one of its user's own browsers")
	u.reads(card(hers.Lease), "hers")
	u.reads("#meters", "Browsers 1 of 1")
	u.lacks(card(his.Lease))

	w.Must("offstage", "token", "rm", "ada")
	u.reads("#signed-out", "offstage ui")
}
