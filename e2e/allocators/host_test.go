//go:build linux

package allocators

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/offstage-dev/offstage/internal/browser/profile"
	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

// agent is a second broker that acts as the host agent. The broker under test reaches it through a proxy that records
// the requests.
type agent struct {
	*rig.Rig
	flags []any

	mu       sync.Mutex
	requests []string
	forgets  bool // it answers a DELETE with 404, as some hosts do after a restart
}

func (a *agent) start() int { return a.Broker(append([]any{"--spares", 0}, a.flags...)...) }

func (a *agent) kind() kind {
	return kind{noCopy: true, noLogin: true, noProfileList: true, noOptions: true, setUp: func(t *testing.T, r *rig.Rig) backend {
		a.Rig = rig.New(t)
		a.start()
		api := a.API()
		target, _ := url.Parse(api.URL)
		onward := &httputil.ReverseProxy{
			Rewrite:      func(r *httputil.ProxyRequest) { r.SetURL(target) },
			ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
		}
		proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			a.mu.Lock()
			a.requests = append(a.requests, r.Method+" "+r.URL.Path)
			unknown := a.forgets && r.Method == http.MethodDelete
			if a.mu.Unlock(); unknown {
				w.WriteHeader(http.StatusNotFound)
			} else {
				onward.ServeHTTP(w, r)
			}
		}))
		t.Cleanup(proxy.Close)
		t.Cleanup(func() { r.Run("offstaged", "stop") }) // stop the broker while its host is still running
		r.Setenv("OFFSTAGE_HOST_TOKEN", api.Token)
		return backend{
			flags:    []string{"--allocator", "host", "--host-endpoint", proxy.URL},
			browsers: func() int { return len(chromiums(a.Rig)) },
			kill:     func() { killChromiums(a.Rig) },
		}
	}}
}

func (a *agent) sent(prefix string) int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return len(slices.DeleteFunc(slices.Clone(a.requests), func(r string) bool { return !strings.HasPrefix(r, prefix) }))
}

func withAgent(t *testing.T, flags ...any) (*world, *agent) {
	t.Parallel()
	rig.Need(t, "chromium")
	a := &agent{flags: flags}
	return newWorld(t, a.kind()), a
}

func TestHost(t *testing.T) {
	rig.Need(t, "chromium")
	k := new(agent).kind()
	k.setUp = func(t *testing.T, r *rig.Rig) backend { return new(agent).kind().setUp(t, r) }
	conform(t, k)
}

func TestAThrowawayLeavesItsHostNoProfile(t *testing.T) {
	w, host := withAgent(t)
	w.start()
	w.take("").release()
	w.awaitBrowsers(0)
	rig.Equal(t, "the host's profiles", host.Must("offstage", "profile", "ls", "--json"), "[]")
}

// The host migrates the profile before it starts a browser, so this test needs no working browser.
func TestAMigrationIsPassedOnToTheHost(t *testing.T) {
	w, host := withAgent(t, "--browser-path", "no-such-browser")
	profiles := profile.Store(filepath.Join(host.Home, "profiles"))
	_, err := profiles.Open("pdpp:github")
	rig.Check(t, err)
	w.start()
	const post, order = "POST /browser-surface/leases", `{"run_id": "r", "connector_id": "github", "connection_id": %q, "migrate_connector_profile": %t}`
	w.API().Expect(502, post, fmt.Sprintf(order, "grace", false))
	w.API().Expect(502, post, fmt.Sprintf(order, "ada", true))
	rig.Equal(t, "whether ada has the legacy profile", profiles.Has("pdpp:github:ada"), true)

	w.API().Expect(502, post, `{"run_id": "early", "connector_id": "github"}`)
	rig.Match(t, host.Log(), `\(pdpp:github\) is starting`)
}

func TestAnIdleSurfaceStaysInUseOnItsHost(t *testing.T) {
	w, host := withAgent(t, "--idle-ttl", "3s")
	w.start()
	first := w.take("work")
	first.release()
	// This lease has no CDP client, so its end shows that the host's TTL has passed.
	host.API().Expect(200, "POST /browser-surface/leases", `{"run_id": "r", "connector_id": "c", "headless": true}`)
	host.AwaitStatus("the unvisited lease to lapse", func(s protocol.Status) bool { return len(s.BrowserLeases) == 1 })
	rig.Equal(t, "the warm surface", w.take("work").Browser.Surface, first.Browser.Surface)
}

func TestAnUnreachableHostIsNotGone(t *testing.T) {
	w, host := withAgent(t)
	w.start("--sweep-interval", "50ms")
	l := w.take("work")
	w.LogIn(l.Browser.CDPURL, "ada")
	host.KillBroker()
	rig.Await(t, "several tries at the host", func() bool { return host.sent("GET") > 2 })
	host.start()
	rig.Equal(t, "the login, by the same URL", w.User(l.Browser.CDPURL), "ada")
	rig.Equal(t, "leases", len(w.Status().BrowserLeases), 1)
}

func TestAnotherAllocatorNeitherAdoptsNorForgetsAHostsBrowser(t *testing.T) {
	w, host := withAgent(t)
	broker := w.Broker("--spares", 0, w.flags)
	w.take("work").release()
	for _, how := range [][]string{{"restart"}, {"--serve", "--replace"}} {
		rig.Match(t, w.Exits(1, "offstaged", how, "--allocator", "local").Stderr, "`--allocator host .*cannot take it over; run `offstage stop`")
	}
	rig.Equal(t, "the broker that was killed", w.KillBroker(), broker)
	w.Broker("--resume")
	rig.Equal(t, "the surfaces, with the settings that were kept", len(w.Status().Surfaces), 1)

	w.KillBroker()
	w.Broker("--allocator", "local")
	advice := rig.Match(t, w.refusal(headless("work")), "`offstaged (restart .*?)` and `offstage stop`")[1]
	w.Must("offstaged", strings.Fields(advice))
	w.Must("offstage", "stop")
	rig.Equal(t, "the host's leases", len(host.Status().BrowserLeases), 0)
}

func TestAStopThatCannotReachTheHostSaysSoAndCanBeRepeated(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	w, host := withAgent(t)
	w.start()
	w.take("work")
	host.KillBroker()
	rig.Match(t, w.Exits(1, "offstage", "stop").Stderr, `browser s1 \(work\) could not be stopped: the host agent does not answer`)
	host.start()
	w.Must("offstage", "stop")
	rig.Equal(t, "the host's leases", len(host.Status().BrowserLeases), 0)
}

func TestAHostThatHasForgottenALeaseIsToldOnce(t *testing.T) {
	w, host := withAgent(t)
	w.start("--browsers", 1, "--sweep-interval", "50ms")
	w.LogIn(w.take("work").Browser.CDPURL, "ada")
	host.mu.Lock()
	host.forgets = true
	host.mu.Unlock()
	host.StopBroker()
	host.start()
	w.awaitBrowsers(0)
	rig.Equal(t, "the login", w.User(w.take("work").Browser.CDPURL), "ada")
	rig.Equal(t, "releases", host.sent("DELETE /browser-surface/leases/"), 1)
}

func TestAHostThatHangsDelaysNobodyElse(t *testing.T) {
	w, host := withAgent(t)
	w.start()
	l := w.take("work")
	w.LogIn(l.Browser.CDPURL, "ada")
	l.release()
	w.stopIdle()
	w.StopBroker()
	w.start("--browsers", 1, "--start-timeout", "2s")

	pid := host.Status().Broker.PID
	rig.Freeze(t, pid)
	wake := func() { _ = syscall.Kill(pid, syscall.SIGCONT) }
	defer wake()
	rig.Match(t, w.refusal(headless("work")), "--start-timeout.*if the host is full, lower --browsers")
	rig.Equal(t, "the unconfirmed surface", w.Status().Surfaces[0].State, protocol.SurfaceStopping)
	w.Must("offstage", "run", "--no-desktop", "--", "fixture", "exit", 0)

	wake()
	w.awaitBrowsers(0)
	w.StopBroker()
	w.start()
	rig.Equal(t, "the login", w.User(w.take("work").Browser.CDPURL), "ada")
}

func TestARefusalByTheHostCostsNoCapacity(t *testing.T) {
	w, host := withAgent(t)
	w.Setenv("OFFSTAGE_HOST_TOKEN", "wrong")
	w.start("--browsers", 1)
	rig.Match(t, w.refusal(headless("work")), "401.*OFFSTAGE_HOST_TOKEN")
	w.awaitBrowsers(0)
	w.StopBroker()

	w.start("--browsers", 1, "--host-endpoint", fmt.Sprint("http://127.0.0.1:", host.FirstPort))
	rig.Match(t, w.refusal(headless("work")), "does not answer.*refused")
	w.awaitBrowsers(0)
}
