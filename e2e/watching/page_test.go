//go:build linux

package watching

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

const markup = `<script>faults.push("ran")</script><img src=x onerror=faults.push(1)>`

func TestACardComesAndGoesWithItsLease(t *testing.T) {
	w := newWorld(t, "--max", 1)
	u := w.signedIn()
	u.reads("#empty", "offstage run")
	rig.Equal(t, "what is left of the secret in the address", u.eval("location.hash"), "")

	run := w.Start("offstage", "run", "--screen", "640x480", "--port", "PORT", "--tag", markup, "--", xterm(orange, "sleep 999"))
	l := w.AwaitLeases(1)[0]
	u.reads(card(l.Lease), markup, fmt.Sprint("port ", l.Port), fmt.Sprint("offstage run, pid ", run.PID), l.Display)
	u.sees(card(l.Lease)+" img", orange)
	u.lacks("#empty")
	u.reads("#meters", "Slots 1 of 1")

	waiter := w.Start("offstage", "run", "--no-desktop", "--tag", "next "+markup, "--", "fixture", "linger")
	u.reads("#queue", "next "+markup, fmt.Sprint("Waits for a slot, held by lease ", l.Lease))

	u.click(card(l.Lease) + " .end")
	u.reads("#question", markup)
	u.click("#no")
	u.click(card(l.Lease) + " .end")
	rig.Equal(t, "the run goes on until the question is answered", run.Running(), true)
	u.click("#yes")
	run.Exits(125)
	u.lacks(card(l.Lease))
	u.reads("#events", "ended: operator")
	u.reads("#leased", "next "+markup, "No screen")
	waiter.Kill()
	u.reads("#empty", "Nothing is off stage")

	grant, c := w.Lease(protocol.LeaseRequest{Screen: "640x480"})
	stranger := w.Under(grant, xterm(teal, "")[0], xterm(teal, "sleep 999")[1:])
	u.sees(card(grant.Lease)+" img", teal)
	rig.Check(t, c.Release(w.Context(), grant.Lease))
	u.reads("#slot-1", "dirty", "1 window remains")
	u.sees("#slot-1 img", teal)
	u.click("#slot-1 .end")
	u.click("#yes")
	stranger.Wait()
	u.lacks("#slot-1")
}

func TestThePageSignsInAndOutlastsItsBroker(t *testing.T) {
	w := newWorld(t)
	w.Setenv("BROWSER", w.Write("opener", "#!/bin/sh\necho \"$1\" >link"))
	w.Must("offstage", "ui")
	once := strings.TrimSpace(w.Read("link"))
	u := w.user()
	u.open(w.api.URL)
	u.reads("#signed-out", "offstage ui")
	u.open(once)
	u.reads("#pulse", "Live")
	u.open(w.api.URL)
	u.reads("#pulse", "Live")

	w.KillBroker()
	u.reads("#notice", "The broker has gone")
	w.Broker()
	u.reads("#pulse", "Live")
	rig.Equal(t, "the notice", u.eval(find("#notice")+".textContent"), "")

	u.eval("localStorage.clear()")
	u.open(once)
	u.reads("#signed-out", "That link has been used")

	w.Unsetenv("BROWSER")
	rig.Match(t, w.Exits(1, "offstage", "ui").Stderr, `cannot open a browser: .*--print`)
}

func TestStrangersGetNothing(t *testing.T) {
	w := newWorld(t)
	lease := w.desktop("private", orange, "sleep 999")
	link := w.Must("offstage", "ui", "--print")
	key := "Bearer " + rig.Match(t, link, `/#key=(\w+)$`)[1]
	w.Setenv("OFFSTAGE_TOKEN", w.api.Token)
	rig.Equal(t, "the link by HTTP", w.Must("offstage", "ui", "--print", "--url", w.api.URL), link)

	for _, route := range []string{
		"GET /", "GET /ui/main.js", "POST /ui/signin", "GET /ui/picture/lease-" + lease, "GET /ui/feed", "GET /ui/view/lease-" + lease, "POST /ui/end/lease-" + lease,
		"POST /ui/answer/" + lease, "POST /ui/wake/lease-" + lease, "POST /ui/profile/lease-" + lease,
	} {
		method, path, _ := strings.Cut(route, " ")
		for _, stranger := range [][]string{
			{"Origin", "http://elsewhere.example"}, {"Origin", w.site}, {"Origin", "null"}, {"Sec-Fetch-Site", "same-site"}, {"Host", "rebound.example"},
		} {
			status, _, _ := w.fetch(method, path, "", append(stranger, "Authorization", key)...)
			rig.Equal(t, fmt.Sprint(route, " with ", stranger), status, 403)
		}
		if path != "/" && path != "/ui/main.js" {
			status, _, _ := w.fetch(method, path, "", "Authorization", "Bearer wrong")
			rig.Equal(t, route+" without the key", status, 401)
		}
	}
	status, _, _ := w.fetch("GET", "/ui/picture/lease-"+lease, "", "Authorization", key, "Origin", w.api.URL)
	rig.Equal(t, "the page's own request", status, 200)
	status, _, _ = w.fetch("GET", "/v1/status", "", "Authorization", key)
	rig.Equal(t, "the API, with the page's key", status, 401)
	status, header, _ := w.fetch("GET", "/", "", "Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document")
	rig.Equal(t, "a link that is followed from another site", status, 200)
	rig.Match(t, header.Get("Content-Security-Policy"), `^default-src 'none'; script-src 'self'; .*frame-ancestors 'none'`)
}

func TestLinksUseThePublicURL(t *testing.T) {
	w := newWorld(t, "--public-url", "https://browsers.example")
	link := w.Must("offstage", "ui", "--print")
	rig.Match(t, link, `^https://browsers\.example/#key=`)
	_, _, text := w.fetch("POST", "/v1/ui", "", "Authorization", "Bearer "+w.api.Token)
	var reply struct{ URL string }
	rig.Check(t, json.Unmarshal([]byte(text), &reply))
	rig.Equal(t, "the link by HTTP", reply.URL, link)
	for host, want := range map[string]int{"browsers.example": 200, "rebound.example": 403} {
		status, _, _ := w.fetch("GET", "/", "", "Host", host, "Origin", "https://browsers.example")
		rig.Equal(t, host, status, want)
	}
}
