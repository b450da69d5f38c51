//go:build linux

package allocators

import (
	"strings"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

// conform runs every shared test that applies to an allocator.
func conform(t *testing.T, k kind) {
	for _, promise := range []struct {
		name    string
		applies bool
		check   func(*testing.T, *world)
	}{
		{"LendsABrowserUntilItsLeaseEnds", true, lendsABrowser},
		{"LendsAProfileToOneHolderAtATime", true, lendsAProfileToOneHolder},
		{"FailsTheLeaseOfABrowserThatDies", true, failsTheLeaseOfADeadBrowser},
		{"AdoptsItsBrowsersAfterACrash", true, adoptsAfterACrash},
		{"SaysWhatItCannotDo", true, saysWhatItCannotDo},
		{"NeverStopsAFixedBrowser", k.fixed, neverStopsAFixedBrowser},
		{"KeepsALoginPastTheIdleTTL", !k.fixed, keepsALoginPastTheIdleTTL},
		{"ReclaimsAnIdleBrowserAtTheCap", !k.fixed, reclaimsAtTheCap},
		{"RestartsAProfileInTheOtherMode", !k.fixed && !k.noModes, restartsInTheOtherMode},
		{"GivesABrowserItsOptionsOrRefusesThem", true, givesABrowserItsOptions},
		{"ListsAndErasesProfiles", !k.noProfileList, listsAndErasesProfiles},
		{"ParksABrowserOnDemand", !k.fixed, parksABrowser},
		{"CopiesAProfile", !k.noCopy, copiesAProfile},
	} {
		if promise.applies {
			t.Run(promise.name, func(t *testing.T) {
				t.Parallel()
				w := newWorld(t, k)
				promise.check(t, w)
				w.StopBroker()
				rig.Await(t, "a stopped broker to leave no browser of its own", func() bool { return w.browsers() == w.lasting() })
			})
		}
	}
}

func givesABrowserItsOptions(t *testing.T, w *world) {
	w.start()
	request := protocol.LeaseRequest{Browser: &protocol.BrowserRequest{Timezone: "Asia/Tokyo", Locale: "de", Screen: "900x700"}}
	if w.noOptions {
		rig.Match(t, w.refusal(request), `timezone Asia/Tokyo, locale de, screen 900x700 \(unsupported\)`)
		l := w.takeAs(protocol.LeaseRequest{Browser: &protocol.BrowserRequest{Headless: true, Env: protocol.BrowserEnv{TZ: "UTC", AllProxy: "proxy.test"}}})
		rig.Match(t, strings.Join(l.Warnings, "\n"), `does not use the proxy in \$all_proxy`)
		return
	}
	l := w.takeAs(request)
	const seen = `[Intl.DateTimeFormat().resolvedOptions().timeZone, navigator.language, (1234.5).toLocaleString(), screen.width, screen.height].join(" ")`
	rig.Equal(t, "what a page sees", w.evaluate(l.Browser, "data:text/html,", seen), "Asia/Tokyo de 1.234,5 900 700")
}

// lasting returns how many browsers exist when there is no lease and no warm profile.
func (k kind) lasting() int {
	if k.fixed {
		return 1
	}
	return 0
}

func lendsABrowser(t *testing.T, w *world) {
	w.start()
	l := w.take("")
	rig.Equal(t, "the page's title", w.evaluate(l.Browser, "data:text/html,<title>curtain up</title>", "document.title"), "curtain up")
	rig.Equal(t, "browsers", w.browsers(), 1)
	l.release()
	rig.Equal(t, "the ended lease's URL answers", w.answers(l.Browser), false)
	w.awaitBrowsers(w.lasting())
}

func lendsAProfileToOneHolder(t *testing.T, w *world) {
	w.start()
	first := w.take("work")
	w.LogIn(first.Browser.CDPURL, "ada")
	impatient := headless("work")
	impatient.Wait = false
	rig.Match(t, w.refusal(impatient), `\(full\)`)

	next, conn, ctx := make(chan protocol.Grant, 1), w.Client(), w.Context()
	go func() {
		grant, _ := conn.Lease(ctx, headless("work"))
		next <- grant
	}()
	w.AwaitWaiters(1)
	first.release()
	second := <-next
	if second.Browser == nil {
		t.Fatal("the waiter was refused")
	}
	rig.Equal(t, "the warm surface", second.Browser.Surface, first.Browser.Surface)
	rig.Equal(t, "the login", w.User(second.Browser.CDPURL), "ada")
	rig.Equal(t, "the first holder's URL answers", w.answers(first.Browser), false)
	rig.Equal(t, "browsers", w.browsers(), 1)
}

// The sweep interval is an hour, so the allocator has to notice the death by itself.
func failsTheLeaseOfADeadBrowser(t *testing.T, w *world) {
	w.start("--browsers", 1, "--sweep-interval", "1h")
	if !w.fixed {
		l := w.take("work")
		w.LogIn(l.Browser.CDPURL, "ada")
		l.release()
		w.stopIdle()
	}
	doomed := w.take("work")
	w.kill()
	w.AwaitStatus("the lease to fail", func(s protocol.Status) bool { return len(s.BrowserLeases) == 0 })
	rig.Equal(t, "the failed lease's URL answers", w.answers(doomed.Browser), false)

	user := w.User(w.take("work").Browser.CDPURL)
	if !w.fixed {
		rig.Equal(t, "the login", user, "ada")
	}
	w.awaitBrowsers(1)
}

func adoptsAfterACrash(t *testing.T, w *world) {
	w.start()
	grant := w.takeFor("work")
	w.LogIn(grant.Browser.CDPURL, "ada")
	w.KillBroker()
	w.start()
	rig.Equal(t, "the login, by the same URL", w.User(grant.Browser.CDPURL), "ada")
	leases := w.Status().BrowserLeases
	if len(leases) != 1 || leases[0].Lease != grant.Lease || leases[0].Surface != grant.Browser.Surface {
		t.Fatalf("lease %d was not adopted; there are %+v", grant.Lease, leases)
	}
	rig.Equal(t, "browsers", w.browsers(), 1)

	w.kill()
	w.AwaitStatus("the adopted browser's death to be noticed", func(s protocol.Status) bool { return len(s.BrowserLeases) == 0 })
}

func saysWhatItCannotDo(t *testing.T, w *world) {
	w.start()
	refuses := func(args ...any) {
		t.Helper()
		result := w.Run("offstage", args...)
		if result.Code == 0 || !strings.Contains(result.Stderr, "(unsupported)") {
			t.Errorf("offstage %v was not refused as unsupported: %+v", args, result)
		}
	}
	if w.noCopy {
		request := headless("work")
		request.Browser.Copy = true
		rig.Match(t, w.refusal(request), `copy.*\(unsupported\)`)
	}
	if w.noProfileList {
		refuses("run", "--on-demand", "--headless", "--", "true")
	}
	if w.noLogin {
		w.Setenv("WAYLAND_DISPLAY", "nowhere")
		refuses("profile", "login", "work")
	}
	if w.noProfileList {
		refuses("profile", "ls")
		refuses("profile", "rm", "work")
	}
	w.AwaitStatus("the refusals to leave nothing taken", func(s protocol.Status) bool {
		return len(s.BrowserLeases) == 0 && len(s.Surfaces) <= w.lasting()
	})
}

func neverStopsAFixedBrowser(t *testing.T, w *world) {
	w.start("--idle-ttl", "1ms")
	l := w.take("")
	w.LogIn(l.Browser.CDPURL, "ada")
	l.release()
	w.Must("offstage", "end", "--idle")
	w.StopBroker()
	w.start()
	l = w.take("")
	rig.Equal(t, "the login", w.User(l.Browser.CDPURL), "ada")

	for how, letGo := range map[string]func(){
		"stop":          func() { w.StopBroker(); w.start() },
		"end --surface": func() { w.Must("offstage", "end", "--surface", l.Browser.Surface) },
	} {
		w.evaluate(l.Browser, "data:text/html,<title>private</title>", "document.title")
		letGo()
		l = w.take("")
		rig.Equal(t, "the tabs after "+how, w.tabs(l.Browser), []string{"about:blank"})
	}
}

// The cookie is set just before the stop, so only a graceful close keeps it.
func keepsALoginPastTheIdleTTL(t *testing.T, w *world) {
	w.start("--idle-ttl", "300ms")
	first := w.take("work")
	w.LogIn(first.Browser.CDPURL, "ada")
	first.release()
	w.awaitBrowsers(0)
	rig.Match(t, w.Log(), "idle_ttl")
	rig.Equal(t, "the login", w.User(w.take("work").Browser.CDPURL), "ada")
}

func reclaimsAtTheCap(t *testing.T, w *world) {
	w.start("--browsers", 1)
	first := w.take("work")
	w.LogIn(first.Browser.CDPURL, "ada")
	first.release()

	other := w.take("Work/../é")
	rig.Equal(t, "another profile's login", w.User(other.Browser.CDPURL), "")
	rig.Equal(t, "browsers", w.browsers(), 1)
	rig.Match(t, w.Log(), "capacity_pressure")
}

func restartsInTheOtherMode(t *testing.T, w *world) {
	w.start()
	agent := func(l loan) string { return w.evaluate(l.Browser, "data:,", "navigator.userAgent") }
	first := w.take("work")
	rig.Match(t, agent(first), "HeadlessChrome/")
	w.LogIn(first.Browser.CDPURL, "ada")
	first.release()

	request := headless("work")
	request.Browser.Headless = false
	headed := w.takeAs(request)
	rig.Match(t, agent(headed), " Chrome/")
	rig.Equal(t, "the login", w.User(headed.Browser.CDPURL), "ada")
	rig.Equal(t, "browsers", w.browsers(), 1)
}

func parksABrowser(t *testing.T, w *world) {
	w.start("--browsers", 1, "--park-after", "10ms")
	request := headless("")
	if request.Browser.OnDemand = true; w.noProfileList {
		request.Browser.Profile = "work"
	}
	l := w.takeAs(request)
	rig.Equal(t, "the browsers before the first connection", w.browsers(), 0)
	w.LogIn(l.Browser.CDPURL, "ada")
	w.take("").release() // this needs the place
	rig.Equal(t, "the login after parking", w.User(l.Browser.CDPURL), "ada")
	l.release()
}

func listsAndErasesProfiles(t *testing.T, w *world) {
	const name = `Ada's "shop", é/2`
	names := func() (all []string) {
		for _, p := range rig.Decode[[]protocol.Profile](t, w.Must("offstage", "profile", "ls", "--json")) {
			all = append(all, p.Name)
		}
		return all
	}
	w.start()
	l := w.take(name)
	w.LogIn(l.Browser.CDPURL, "ada")
	rig.Equal(t, "the profiles", names(), []string{name})
	rig.Match(t, w.Run("offstage", "profile", "rm", name).Stderr, "in use")
	l.release()

	w.Must("offstage", "profile", "rm", name)
	rig.Equal(t, "the profiles", names(), nil)
	rig.Match(t, w.Run("offstage", "profile", "rm", name).Stderr, "there is no profile")
	rig.Equal(t, "the erased login", w.User(w.take(name).Browser.CDPURL), "")
}

func copiesAProfile(t *testing.T, w *world) {
	w.start()
	original := w.take("work")
	w.LogIn(original.Browser.CDPURL, "ada")
	request := headless("work")
	request.Browser.Copy = true
	copied := w.takeAs(request)
	rig.Equal(t, "the copy's login", w.User(copied.Browser.CDPURL), "ada")
	w.LogIn(copied.Browser.CDPURL, "grace")
	rig.Equal(t, "the original's login", w.User(original.Browser.CDPURL), "ada")
}
