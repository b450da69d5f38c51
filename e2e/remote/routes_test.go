//go:build linux

package remote

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/internal/server/api"
	"github.com/offstage-dev/offstage/internal/server/cdp"
	"github.com/offstage-dev/offstage/internal/server/pdpp"
	"github.com/offstage-dev/offstage/internal/server/web"
	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

// row tries one route on something of ada's. Each outcome is a pattern for the status, a space and the body.
type row struct {
	// route is the pattern under which the route is mounted. If request is empty, it is also the request.
	route, request, body string
	nobody, other, owner string
	admin                string // set for a route that only an admin may use
	// link is for somebody with a link to another lease. By default, the page's routes treat them as another user, and the
	// other routes as nobody.
	link string
	// changes means that the owner's request changes what ada has. Nobody else's request may.
	changes bool
	// send replaces an ordinary request.
	send func(w *scene, as member, path string) string
}

const (
	signedOut = "^401 "
	noLease   = `^404 .*there is no lease \d+"`
	ok        = "^200 "
	adminOnly = "^403 .*only an admin"
	// onlyTheLinked is a state with one card, and nothing else.
	onlyTheLinked = `^101 .*"pid":0,.*"browsers":\{"leased":0,"aside":0,"limit":0\},"cards":\[\{[^}]*"tag":"linked"[^}]*\}\],"waiting":0,"waiters":\[\],"profiles":\[\],"events":\[\],.*"saves":false`
)

// In a row, LEASE is ada's lease of a running browser, SURFACE is that browser, and TAB is its tab. PARKED is a lease of
// ada's that is made for the row, with the key "k". RUN is the surface_id of her PDPP run, and ASK is a request for help
// about LEASE.
var rows = []row{
	{route: "/", request: "GET /v2", nobody: signedOut, other: "^404 ", owner: "^404 "},
	{route: "GET /healthz", nobody: ok, other: ok, owner: ok},
	{route: "GET /readyz", nobody: ok, other: ok, owner: ok},
	{route: "GET /metrics", nobody: signedOut, other: `(?s)^200 .*offstage_surfaces\{state="leased"\} 1`, owner: ok},
	{route: "GET /v1/hello", nobody: signedOut, other: `^200 .*"pid":0,`, owner: ok},
	{route: "GET /v1/status", nobody: signedOut, other: `^200 .*"browser_leases":\[\],"surfaces":\[\].*"others":\{"leases":3,"leased_browsers":1,`, owner: `^200 .*"tag":"secret"`},
	{route: "GET /v1/events", send: (*scene).watchEvents, nobody: signedOut, other: "(?s)^200 .*granted", owner: `(?s)^200 .*"tag":"secret"`},
	{route: "GET /v1/leases/{id}", request: "GET /v1/leases/LEASE", nobody: signedOut, other: noLease, owner: "^200 .*cdp_url"},
	{route: "GET /v1/leases/{id}", request: "GET /v1/leases/job", nobody: signedOut, other: "^404 .*no lease named", owner: `^200 .*"lease":LEASE,`},
	{route: "GET /v1/leases/{id}/screenshot", request: "GET /v1/leases/LEASE/screenshot", nobody: signedOut, other: noLease, owner: "^200 .PNG"},
	{route: "POST /v1/leases/{id}/frame", request: "POST /v1/leases/LEASE/frame", body: `{"wait_ms": 20000}`, nobody: signedOut, other: noLease, owner: `^200 .*"occupied"`},
	{route: "POST /v1/leases/{id}/frame", request: "POST /v1/leases/LEASE/frame", nobody: signedOut, other: noLease, owner: ok},
	{route: "POST /v1/leases/{id}/frame", request: "POST /v1/leases/PARKED/frame", nobody: signedOut, other: noLease, owner: ok},
	{route: "POST /v1/leases/{id}/output", request: "POST /v1/leases/PARKED/output", nobody: signedOut, other: noLease, owner: `^200 .*"text":""`},
	{route: "POST /v1/leases/{id}/output", request: "POST /v1/leases/LEASE/output", nobody: signedOut, other: noLease, owner: `^200 .*"text"`},
	{route: "POST /v1/leases/{id}/renew", request: "POST /v1/leases/LEASE/renew", nobody: signedOut, other: noLease, owner: ok},
	{route: "POST /v1/leases/{id}/link", request: "POST /v1/leases/LEASE/link", nobody: signedOut, other: noLease, owner: `^200 .*#key=leaseLEASE\.616461_`},
	{route: "POST /v1/leases/{id}/keep-pages", request: "POST /v1/leases/LEASE/keep-pages", nobody: signedOut, other: noLease, owner: ok},
	{route: "POST /v1/leases", body: keyedK, nobody: signedOut, other: ok, owner: `^200 .*"lease":PARKED,`},
	{route: "DELETE /v1/leases", request: "DELETE /v1/leases?key=k&of=PARKED", nobody: signedOut, other: ok, owner: ok, changes: true},
	{route: "DELETE /v1/leases/{id}", request: "DELETE /v1/leases/PARKED", nobody: signedOut, other: noLease, owner: ok, changes: true},
	{route: "POST /v1/end", body: `{"lease": PARKED}`, nobody: signedOut, other: noLease, owner: ok, changes: true},
	{route: "POST /v1/end", body: `{"slot": 1}`, nobody: signedOut, other: adminOnly, owner: adminOnly, admin: ok},
	{route: "POST /v1/ui", nobody: signedOut, other: `^200 .*#key=626f62_`, owner: `^200 .*#key=616461_`},
	{route: "GET /v1/tokens", nobody: signedOut, other: adminOnly, owner: adminOnly, admin: `^200 .*"name":"ada"`},
	{route: "POST /v1/tokens", body: `{"name": "eve"}`, nobody: signedOut, other: adminOnly, owner: adminOnly, admin: `^200 .*"token"`},
	{route: "DELETE /v1/tokens/{name}", request: "DELETE /v1/tokens/eve", nobody: signedOut, other: adminOnly, owner: adminOnly, admin: ok},
	// Ada's profile is in use, and the profile of that name is another for anyone else.
	{route: "GET /v1/cdp", request: "GET /v1/cdp?profile=bank&headless&wait=false", send: (*scene).handshake, nobody: signedOut, other: "^101 ", owner: "^503 "},
	// A lease's URL needs its own secret, and no token opens it.
	{route: cdp.Prefix, request: "GET /cdp/LEASE/json/version", nobody: "^404 ", other: "^404 ", owner: "^404 "},

	{route: "GET /{$}", request: "GET /", nobody: ok, other: ok, owner: ok},
	{route: "GET /ui/{file}", request: "GET /ui/icon.svg", nobody: ok, other: ok, owner: ok},
	{route: "GET /ui/novnc/{file...}", request: "GET /ui/novnc/absent.js", nobody: "^404 ", other: "^404 ", owner: "^404 "},
	{route: "POST /ui/signin", link: `^200 .*"key":"lease\d+\.`, nobody: signedOut, other: `^200 .*"key":"626f62_`, owner: `^200 .*"key":"616461_`},
	{route: "POST /ui/signin", send: (*scene).usePass, link: signedOut, nobody: signedOut, other: `^200 .*"key":"626f62_`, owner: `^200 .*"key":"616461_`},
	{route: "GET /ui/feed", send: (*scene).firstMessage, link: onlyTheLinked, nobody: signedOut, other: `^101 .*"slots":\{"leased":0,"aside":0,"limit":0\}`, owner: `^101 .*"tag":"secret"`},
	{route: "GET /ui/picture/{subject}", request: "GET /ui/picture/lease-LEASE", nobody: signedOut, other: noLease, owner: ok},
	{route: "GET /ui/tab/{subject}/{tab}", request: "GET /ui/tab/lease-LEASE/TAB", nobody: signedOut, other: noLease, owner: "^200 .PNG"},
	{route: "GET /ui/view/{subject}", request: "GET /ui/view/lease-LEASE", send: (*scene).firstMessage, nobody: signedOut, other: "^101 closed.*there is no lease", owner: "^101 message"},
	{route: "POST /ui/wake/{subject}", request: "POST /ui/wake/lease-LEASE", nobody: signedOut, other: noLease, owner: ok},
	{route: "POST /ui/profile/{subject}", request: "POST /ui/profile/lease-LEASE", body: `{"profile": "saved"}`, link: "^403 .*no profiles", nobody: signedOut, other: noLease, owner: `^200 .*"saved":true`, changes: true},
	{route: "GET /ui/feed", request: "GET /ui/feed?help&about=ASK", send: (*scene).firstMessage, nobody: signedOut, other: `"asking":0`, owner: `"asking":0`, admin: `"asking":1`},
	{route: "POST /ui/answer/{ask}", request: "POST /ui/answer/ASK", body: "{}", nobody: signedOut, other: "^404 ", owner: "^404 ", admin: ok},
	// For the page, it is no error to end what does not exist.
	{route: "POST /ui/end/{subject}", request: "POST /ui/end/lease-PARKED", nobody: signedOut, other: ok, owner: ok, changes: true},

	{route: "POST /browser-surface/leases", body: pdppRun, nobody: signedOut, other: ok, owner: ok, changes: true},
	{route: "POST /browser-surface/leases/", request: "POST /browser-surface/leases/RUN/reveal", nobody: signedOut, other: "^404 ", owner: "^409 "},
	{route: "DELETE /browser-surface/leases/", request: "DELETE /browser-surface/leases/RUN", nobody: signedOut, other: "^204 ", owner: "^204 ", changes: true},
	{route: "DELETE /browser-surface/runs/", request: "DELETE /browser-surface/runs/r?of=RUN", nobody: signedOut, other: "^204 ", owner: "^204 ", changes: true},
	{route: "DELETE /browser-surface/profiles/", request: "DELETE /browser-surface/profiles/c/1", nobody: signedOut, other: "^204 ", owner: "^204 ", changes: true},

	// From here on, SURFACE is idle.
	{route: "DELETE /v1/leases/{id}", request: "DELETE /v1/leases/LEASE", nobody: signedOut, other: noLease, owner: ok, changes: true},
	{route: "GET /v1/leases/{id}", request: "GET /v1/leases/LEASE", nobody: signedOut, other: noLease, owner: "^404 .*has ended: released"},
	{route: "GET /ui/view/{subject}", request: "GET /ui/view/surface-SURFACE", send: (*scene).firstMessage, nobody: signedOut, other: "^101 closed.*no idle browser", owner: "^101 message"},
	{route: "POST /v1/end", body: `{"surface": "SURFACE"}`, nobody: signedOut, other: "^404 .*there is no browser", owner: ok, changes: true},
}

const (
	keyedK  = `{"browser": {"on_demand": true}, "key": "k", "ttl_ms": 3600000}`
	pdppRun = `{"run_id": "r", "connector_id": "c", "connection_id": "1", "headless": true, "acquire_timeout_ms": 120000}`
)

// mounted is a mux that only lists its routes.
type mounted []string

func (m *mounted) Handle(pattern string, _ http.Handler) { *m = append(*m, pattern) }

func TestEveryRouteHasARow(t *testing.T) {
	routes := mounted(append(pdpp.Routes(), cdp.Prefix))
	new(api.Server).Mount(&routes)
	web.Mount(&routes, nil, lease.Config{})
	for _, route := range routes {
		if !slices.ContainsFunc(rows, func(r row) bool { return r.route == route }) {
			t.Errorf("%s has no row; add one that says what its owner, another user and nobody get", route)
		}
	}
	for _, r := range rows {
		rig.Equal(t, "that "+r.route+" is a route", slices.Contains(routes, r.route), true)
	}
	// The list above is complete only while the daemon mounts nothing else.
	files, _ := filepath.Glob(filepath.Join(rig.Root(), "internal", "daemon", "*.go"))
	var mounts []string
	for _, file := range files {
		source, err := os.ReadFile(file)
		rig.Check(t, err)
		mounts = append(mounts, regexp.MustCompile(`mux\.Handle\w*\([^,]*|\.(?:Mount|Before)\(mux`).FindAllString(string(source), -1)...)
	}
	rig.Equal(t, "what the daemon mounts", mounts, []string{"mux.Handle(cdp.Prefix", ".Mount(mux", ".Mount(mux", ".Before(mux"})
}

// scene is a team in which ada has something for each row to aim at.
type scene struct {
	team
	ada   member
	lease protocol.Grant
}

func TestEveryRouteAsItsOwnerAnotherUserAndNobody(t *testing.T) {
	t.Parallel()
	rig.Need(t, "chromium")
	w := &scene{team: newTeam(t, "--trust-members", "--browsers", 8)}
	w.ada = w.add("ada")
	bob, removed := w.add("bob"), w.add("removed")
	w.Must("offstage", "token", "rm", "removed")
	w.lease = w.ada.Take(`{"browser": {"headless": true, "profile": "bank"}, "tag": "secret", "name": "job", "ttl_ms": 3600000}`)
	// The page's key does not open the API, nor the token the page, and a key is of no use under another's name.
	stranger, swapped, forged := w.ada, w.ada, bob
	stranger.Token, stranger.key = "", ""
	swapped.Token, swapped.key = w.ada.key, w.ada.Token
	forged.Token, forged.key = bob.Token[1:], strings.Replace(bob.key, "626f62", "616461", 1)
	links := []member{w.linkToANewLease(w.ada), w.linkToANewLease(w.admin)}
	// A link's key is of no use under another lease's id, or without one.
	_, unlimited, _ := strings.Cut(links[0].key, ".")
	moved, widened := links[0].with(fmt.Sprint("lease", w.lease.Lease, ".", unlimited)), links[0].with(unlimited)

	for _, r := range rows {
		r = w.prepare(r)
		before := w.belongings()
		for _, as := range []member{stranger, removed, swapped, forged, moved, widened} {
			w.try(r, "nobody", as, r.nobody)
		}
		w.try(r, "another user", bob, r.other)
		for _, as := range links {
			if strings.Contains(r.route, " /ui/") {
				w.try(r, "a link to another lease", as, cmp.Or(r.link, r.other))
			} else {
				w.try(r, "a link to another lease", as, r.nobody)
			}
		}
		rig.Equal(t, "what ada has after others tried "+r.request, w.belongings(), before)
		w.try(r, "the owner", w.ada, r.owner)
		rig.Equal(t, "whether ada's "+r.request+" changed what she has", w.belongings() != before, r.changes)
		if r.admin != "" {
			w.try(r, "the admin", w.admin, r.admin)
		}
	}
}

// linkToANewLease takes a lease for a user, and returns somebody who has only a link to it.
func (w *scene) linkToANewLease(of member) member {
	grant := of.Take(`{"browser": {"on_demand": true}, "tag": "linked", "ttl_ms": 3600000}`)
	return of.with(rig.Match(w.t, of.Expect(200, fmt.Sprintf("POST /v1/leases/%d/link", grant.Lease), ""), `#key=([\w.]+)"`)[1])
}

// with returns somebody who sends a key to the page and to the API alike.
func (m member) with(key string) member {
	m.Token, m.key = key, key
	return m
}

// prepare makes what a row names, and fills it in.
func (w *scene) prepare(r row) row {
	if r.request == "" {
		r.request = r.route
	}
	names := []string{"LEASE", fmt.Sprint(w.lease.Lease), "SURFACE", w.lease.Browser.Surface}
	for name, create := range map[string]func() any{
		"PARKED": func() any { return w.ada.Take(keyedK).Lease },
		"TAB": func() any {
			_, tabs := rig.Fetch(w.Context(), http.DefaultClient, http.MethodGet, w.lease.Browser.CDPURL+"/json/list", "")
			return rig.Match(w.t, tabs, `"id": ?"(\w+)",[^}]*"type": ?"page"`)[1]
		},
		"RUN": func() any {
			return rig.Match(w.t, w.ada.Expect(200, "POST /browser-surface/leases", pdppRun), `"surface_id":"([^"]+)"`)[1]
		},
		"ASK": func() any {
			if len(w.Status().Asks) == 0 {
				w.Start("offstage", "ask", "--lease", w.lease.Lease, "the secret")
			}
			return w.AwaitStatus("the request for help", func(s protocol.Status) bool { return len(s.Asks) > 0 }).Asks[0].ID
		},
	} {
		if strings.Contains(r.request+r.body+r.owner, name) {
			names = append(names, name, fmt.Sprint(create()))
		}
	}
	fill := strings.NewReplacer(names...).Replace
	r.request, r.body, r.owner = fill(r.request), fill(r.body), fill(r.owner)
	return r
}

// belongings describes ada's leases, her profiles, and whether the browser of LEASE runs.
func (w *scene) belongings() string {
	var all []any
	status := w.Status()
	for _, l := range status.BrowserLeases {
		if l.User == "ada" {
			all = append(all, l.Lease)
		}
	}
	var reply struct{ Profiles []protocol.Profile }
	c := w.Client()
	defer c.Close()
	rig.Check(w.t, c.Call(w.Context(), "profiles", map[string]string{"user": "ada"}, &reply))
	for _, p := range reply.Profiles {
		all = append(all, p.Name)
	}
	return fmt.Sprintln(all, slices.ContainsFunc(status.Surfaces, func(s protocol.Surface) bool { return s.Surface == w.lease.Browser.Surface }))
}

// adas matches whatever would give away something of ada's.
var adas = regexp.MustCompile(`\bada\b|"secret|the secret|"saved"`)

func (w *scene) try(r row, who string, as member, want string) {
	w.t.Helper()
	_, path, _ := strings.Cut(r.request, " ")
	var got string
	if r.send != nil {
		got = r.send(w, as, path)
	} else {
		if strings.HasPrefix(path, "/ui/") {
			as.Token = as.key
		}
		status, body := as.Try(w.Context(), r.request, r.body)
		got = fmt.Sprint(status, " ", body)
	}
	if !regexp.MustCompile(want).MatchString(got) {
		w.t.Errorf("%s %s as %s got %.600q, want %s", r.request, r.body, who, got, want)
	}
	if mayKnow := as.Token == w.ada.Token || as.Token == w.ada.key || who == "the admin"; (!mayKnow || who == "nobody") && adas.MatchString(got) {
		w.t.Errorf("%s %s told %s of %s, in %.600q", r.request, r.body, who, adas.FindString(got), got)
	}
}

func (w *scene) handshake(as member, path string) string {
	conn, status := as.dial(w.Context(), path)
	if conn != nil {
		_ = conn.CloseNow()
	}
	return fmt.Sprint(status, " ")
}

func (w *scene) firstMessage(as member, path string) string {
	conn, status := as.dial(w.Context(), path)
	if conn == nil {
		return fmt.Sprint(status, " ")
	}
	defer func() { _ = conn.CloseNow() }()
	_, message, err := conn.Read(w.Context())
	if err != nil {
		return fmt.Sprint(status, " closed: ", err)
	}
	return fmt.Sprintf("%d message: %s", status, message)
}

// watchEvents returns the events from the beginning of a lease of ada's until the end of one of the watcher's own.
func (w *scene) watchEvents(as member, _ string) string {
	stream, status := as.events(w.t, w.Context())
	seen := fmt.Sprint(status, " ")
	if status != http.StatusOK {
		return seen
	}
	for _, step := range []struct {
		member
		tag string
	}{{w.ada, "secret"}, {as, "last"}} {
		grant := step.Take(`{"browser": {"on_demand": true}, "tag": "` + step.tag + `"}`)
		step.Expect(200, fmt.Sprint("DELETE /v1/leases/", grant.Lease), "")
	}
	for !strings.Contains(seen, "(last) ended") {
		line, err := stream.ReadString('\n')
		rig.Check(w.t, err)
		seen += line
	}
	return seen
}

// usePass signs in with a link that works once, and checks that it then no longer does.
func (w *scene) usePass(as member, _ string) string {
	status, reply := as.Try(w.Context(), "POST /v1/ui", `{"once": true}`)
	if status == http.StatusOK {
		as.Token = rig.Match(w.t, reply, `#pass=([\w.]+)"`)[1]
		status, reply = as.Try(w.Context(), "POST /ui/signin", "")
		as.Expect(401, "POST /ui/signin", "")
	}
	return fmt.Sprint(status, " ", reply)
}
