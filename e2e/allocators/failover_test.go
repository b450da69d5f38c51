//go:build linux && lab

package allocators

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

// Each broker has a home of its own, as if on another machine, and they share the database and the cluster.
func TestKubernetesFailoverUnderLoad(t *testing.T) {
	const token = "the-token-that-they-all-have"
	database, owner := rig.Postgres(t), uniqueName()
	load := newLoad(t)
	// This proxy stands in for the Kubernetes Service.
	service := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			target, _ := url.Parse(load.newest().url)
			r.SetURL(target)
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	})
	t.Cleanup(service.Close)

	start := func(store string) (*world, *rig.Process) {
		w := newWorld(t, kubernetes)
		w.Setenv("OFFSTAGE_KUBERNETES_OWNER", owner)
		w.Setenv("OFFSTAGE_STORE", store)
		return w, w.Start("offstaged", "--serve", w.flags, "--browsers", 4, "--spares", 0, "--public-url", service.URL, "--token-file", w.Write("token", token))
	}
	join := func(w *world) remote {
		w.AwaitStatus("a broker to serve", func(protocol.Status) bool { return true })
		var site protocol.HTTP
		rig.Check(t, w.Client().Call(w.Context(), "http", nil, &site))
		broker := remote{url: site.URL, token: token, ctx: t.Context()}
		load.add(broker)
		return broker
	}

	first, _ := start(database.URL())
	kept := join(first).take(t, "kept")
	first.LogIn(kept.Browser.CDPURL, "ada")
	// The clients compete for the profiles, and compete with the throwaways for capacity.
	stop := load.start("a", "a", "b", "b", "c", "")
	defer stop()
	survived := func(fault string) {
		t.Helper()
		rig.Equal(t, "the login by the first URL, after "+fault, first.User(kept.Browser.CDPURL), "ada")
		load.awaitProgress(fault)
	}
	survived("the start")

	first.KillBroker()
	link := rig.Link(t, database)
	second, superseded := start(link.URL())
	cutOff := join(second)
	survived("a broker was killed")

	link.Cut()
	third, _ := start(database.URL())
	rig.Await(t, "the broker that was cut off to say so", func() bool { return cutOff.readiness() == http.StatusServiceUnavailable })
	last := join(third)
	survived("a broker was cut off") // clients are still asking that broker for leases
	link.Mend()
	rig.Match(t, superseded.Exits(1).Stderr, "another broker has taken over")

	database.Halt()
	rig.Await(t, "the broker to miss its database", func() bool { return last.readiness() == http.StatusServiceUnavailable })
	rig.Check(t, database.Resume())
	rig.Await(t, "the broker to reconnect", func() bool { return last.readiness() == http.StatusOK })
	survived("PostgreSQL restarted")

	stop()
	rig.Equal(t, "the leases at the end", len(third.Status().BrowserLeases), 1)
	third.StopBroker()
	rig.Await(t, "the Pods to go", func() bool { return third.browsers() == 0 })
}
