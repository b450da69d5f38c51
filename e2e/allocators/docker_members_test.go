//go:build linux && lab

package allocators

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

// takeWith leases a browser over HTTP with a user's token.
func (w *world) takeWith(token, browser string) protocol.Grant {
	w.t.Helper()
	var site protocol.HTTP
	rig.Check(w.t, w.Client().Call(w.Context(), "http", nil, &site))
	body := fmt.Sprintf(`{"browser":%s,"wait":true,"ttl_ms":600000}`, browser)
	status, reply := rig.Fetch(w.Context(), http.DefaultClient, http.MethodPost, site.URL+"/v1/leases", body, "Authorization", "Bearer "+token)
	rig.Equal(w.t, "the status of "+reply, status, http.StatusOK)
	return rig.Decode[protocol.Grant](w.t, reply)
}

// This test restarts the engine with its firewall, which the lab leaves off, so it does not run in parallel.
func TestDockerKeepsMembersApart(t *testing.T) {
	w := newWorld(t, docker)
	engine(t, "stop")
	engine(t, "start", "--iptables=true")
	defer engine(t, "start")
	defer engine(t, "stop")
	w.start("--browsers", 5)
	owner := w.Getenv("OFFSTAGE_DOCKER_OWNER")
	containerOf := func(g protocol.Grant) string {
		return w.Must("docker", "ps", "-q", "--filter", "label=offstage.dev/owner="+owner, "--filter", "label=offstage.dev/surface="+g.Browser.Surface)
	}
	// A firewall drops a connection without a word, so only a connection that must fail can be given a short time.
	connects := func(from, to protocol.Grant, within string) bool {
		address := w.Must("docker", "inspect", "-f", "{{range .NetworkSettings.Networks}}{{.IPAddress}}{{end}}", containerOf(to))
		return w.Run("docker", "exec", containerOf(from), "timeout", within, "bash", "-c", ": </dev/tcp/"+address+"/9222").Code == 0
	}

	const work = `{"profile":"work","headless":true}`
	admins := w.take("work").Grant
	w.LogIn(admins.Browser.CDPURL, "root")
	adas, bobs := w.takeWith(w.Must("offstage", "token", "add", "ada"), work), w.takeWith(w.Must("offstage", "token", "add", "bob"), work)
	w.LogIn(adas.Browser.CDPURL, "ada")
	rig.Equal(t, "the login in bob's profile of the same name", w.User(bobs.Browser.CDPURL), "")

	rig.Equal(t, "a connection to its own port", connects(adas, adas, "60"), true)
	rig.Equal(t, "a connection between members", connects(bobs, adas, "2"), false)
	rig.Equal(t, "a connection from a member to the admin", connects(bobs, admins, "2"), false)

	volumes := map[string]bool{}
	for _, g := range []protocol.Grant{admins, adas, bobs} {
		mounts := w.Must("docker", "inspect", "-f", "{{range .Mounts}}{{.Type}} {{.Destination}} {{.Name}};{{end}}", containerOf(g))
		rig.Match(t, mounts, `^volume /profile \S+;$`)
		volumes[mounts] = true
	}
	rig.Equal(t, "the number of volumes", len(volumes), 3)
	w.Write("secret.txt", "of the broker")
	page := w.evaluate(bobs.Browser, "file://"+w.Dir+"/secret.txt", "location.href + document.body.innerText")
	rig.Equal(t, "that a member's browser read the broker's file: "+page, strings.Contains(page, "of the broker"), false)

	// The network goes with the broker, and one that is not closed off is never used.
	w.StopBroker()
	rig.Equal(t, "the networks left", w.Must("docker", "network", "ls", "-q", "--filter", "label=offstage.dev/owner="+owner), "")
	w.Must("docker", "network", "create", owner+"-members")
	defer w.Must("docker", "network", "rm", owner+"-members")
	w.start()
	var site protocol.HTTP
	rig.Check(t, w.Client().Call(w.Context(), "http", nil, &site))
	w.Setenv("OFFSTAGE_TOKEN", w.Must("offstage", "token", "add", "eve"))
	rig.Match(t, w.Run("offstage", "run", "--url", site.URL, "--headless", "--", "true").Stderr, "would let members' browsers reach each other")
	w.StopBroker()
}
