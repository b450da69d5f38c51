//go:build linux

package remote

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

// team is a broker with named users.
type team struct {
	*rig.Rig
	t     *testing.T
	admin member
}

// member is a user of a team's broker. Its API has the user's own token.
type member struct {
	rig.API
	key string // what the user's page sends
}

func newTeam(t *testing.T, flags ...any) team {
	t.Helper()
	r := rig.New(t)
	r.Broker(append([]any{"--spares", 0}, flags...)...)
	return team{Rig: r, t: t, admin: signIn(t, r.API())}
}

func signIn(t *testing.T, api rig.API) member {
	t.Helper()
	return member{API: api, key: rig.Match(t, api.Expect(200, "POST /v1/ui", ""), `#key=([\w.]+)"`)[1]}
}

func (w team) add(name string, flags ...any) member {
	w.t.Helper()
	api := w.admin.API
	api.Token = w.Must("offstage", append([]any{"token", "add", name}, flags...)...)
	return signIn(w.t, api)
}

// as returns the flags with which a command acts as a user.
func (w team) as(m member) []string {
	return []string{"--url", m.URL, "--token-file", w.Write(fmt.Sprintf("token-%.12s", m.key), m.Token)}
}

// dial opens a WebSocket as the page does, or as a client of the API does if the path is one of the API's.
func (m member) dial(ctx context.Context, path string) (*websocket.Conn, int) {
	options := &websocket.DialOptions{Subprotocols: []string{"offstage", "key." + m.key}}
	if !strings.HasPrefix(path, "/ui/") {
		options = &websocket.DialOptions{HTTPHeader: http.Header{"Authorization": {"Bearer " + m.Token}}}
	}
	conn, response, _ := websocket.Dial(ctx, m.URL+path, options) //nolint:bodyclose // Dial closes it
	if response == nil {
		return nil, 0
	} else if conn != nil {
		conn.SetReadLimit(-1)
	}
	return conn, response.StatusCode
}

// events opens the event stream, and returns once the broker is collecting events for it.
func (m member) events(t *testing.T, ctx context.Context) (stream *bufio.Reader, status int) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, m.URL+"/v1/events", nil)
	rig.Check(t, err)
	request.Header.Set("Authorization", "Bearer "+m.Token)
	response, err := http.DefaultClient.Do(request)
	rig.Check(t, err)
	t.Cleanup(func() { _ = response.Body.Close() })
	return bufio.NewReader(response.Body), response.StatusCode
}

const parkedForAnHour = `{"browser": {"on_demand": true, "headless": true}, "ttl_ms": 3600000}`

func TestTokensAreManagedHereAndFromElsewhere(t *testing.T) {
	for name, store := range map[string]func(*testing.T) string{
		"SQLite": func(*testing.T) string { return "sqlite" }, "PostgreSQL": func(t *testing.T) string { return rig.Postgres(t).URL() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			flags := []any{"--store", store(t), "--trust-members"}
			w := newTeam(t, flags...)
			rig.Match(t, w.Must("offstage", "token", "ls"), "no named users")
			root := w.add("root", "--admin")
			ada, gone := w.add("ada", "--browsers", 2, w.as(root)), w.add("gone")
			rig.Match(t, ada.Token, `^offstage_[A-Z2-7]{26}$`)
			kept, lost := ada.Take(parkedForAnHour), gone.Take(parkedForAnHour)
			rig.Match(t, w.Exits(1, "offstage", "token", "add", "ada").Stderr, "already has a token")
			rig.Match(t, w.Exits(1, "offstage", "token", "add", "eve", w.as(ada)).Stderr, "only an admin")
			rig.Match(t, w.Exits(1, "offstage", "token", "rm", "..", "gone", w.as(root)).Stderr, "cannot be a user's name")
			w.Exits(2, "offstage", "token", "add", "eve", "--browsers", 0)

			w.KillBroker()
			w.Broker(flags...)
			rig.Match(t, w.Must("offstage", "token", "ls", w.as(root)), `^USER +ROLE +CAP +LEASES +ADDED\nada +member +2 +1 +20.*\nroot +admin +- +0 +20.*$`)
			ada.Expect(200, fmt.Sprint("GET /v1/leases/", kept.Lease), "")
			gone.Expect(401, "GET /v1/status", "")
			root.Expect(404, fmt.Sprint("GET /v1/leases/", lost.Lease), "")
			rig.Match(t, w.Must("offstage", "ps"), `LEASE +USER.*\n\d+ +ada `)

			w.Must("offstage", "token", "rm", "root", w.as(root))
			root.Expect(401, "GET /v1/status", "")
			rig.Await(t, "the log to say who did what", func() bool { return strings.Contains(w.Log(), "user root asks to remove user root") })
			rig.Match(t, w.Log(), `(?s)user admin added user root as an admin.*user root added user ada as a member.*lease \d+ of user ada was granted`)
			rig.Check(t, filepath.WalkDir(w.Home, func(path string, entry os.DirEntry, _ error) error {
				if entry != nil && entry.Type().IsRegular() && strings.Contains(w.Read(path), ada.Token) {
					t.Errorf("%s has a token in it", path)
				}
				return nil
			}))
		})
	}
}

func TestMembersGetNoLocalBrowserUnlessTrusted(t *testing.T) {
	t.Parallel()
	w := newTeam(t)
	rig.Match(t, w.Run("offstage", "token", "add", "bob").Stderr, "warning: the local allocator cannot keep.*--trust-members")
	ada := w.add("ada")
	rig.Match(t, w.Exits(125, "offstage", "run", w.as(ada), "--headless", "--", "true").Stderr, "--allocator docker or kubernetes, or with --trust-members")
	w.Must("offstaged", "restart", "--trust-members")
	ada.Take(parkedForAnHour)
	for _, request := range []string{`{}`, `{"desktop": false}`, `{"browser": {}, "port": true}`, `{"browser": {}, "desktop": true}`, `{"browser": {}, "log": true}`} {
		rig.Match(t, ada.Expect(403, "POST /v1/leases", request), "a member may lease only a browser")
	}
	w.add("root", "--admin").Take(`{"desktop": false, "port": true}`)
}

func TestRemovingATokenCutsOffItsUser(t *testing.T) {
	t.Parallel()
	rig.Need(t, "chromium")
	w := newTeam(t, "--trust-members")
	ada, ctx := w.add("ada", "--browsers", 1), w.Context()
	run := w.Start("offstage", "run", w.as(ada), "--headless", "--profile", "work", "--", "fixture", "linger", "OFFSTAGE_LEASE", "OFFSTAGE_CDP_URL")
	_, id, cdpURL := run.Line(), run.Line(), run.Line()
	w.LogIn(cdpURL, "ada")
	waiter := w.Start("offstage", "run", w.as(ada), "--headless", "--", "true")
	waiter.AwaitStderr(`one of your own browsers \(your cap is 1\)`)

	// A waiter at its cap holds up nobody, and the admin's profile of the same name is another.
	own := w.admin.Take(`{"browser": {"headless": true, "profile": "work"}, "ttl_ms": 3600000}`)
	rig.Equal(t, "the login in the admin's profile", w.User(own.Browser.CDPURL), "")

	stream, _ := ada.events(t, ctx)
	socket := rig.Decode[protocol.Grant](t, ada.Expect(200, "GET /v1/leases/"+id, "")).Browser.WSURL
	var sockets []*websocket.Conn
	for _, path := range []string{"/ui/feed", "/ui/feed?help", "/ui/view/lease-" + id, strings.TrimPrefix(socket, "ws"+strings.TrimPrefix(ada.URL, "http"))} {
		conn, status := ada.dial(ctx, path)
		rig.Equal(t, "the status of "+path, status, http.StatusSwitchingProtocols)
		sockets = append(sockets, conn)
	}

	w.Must("offstage", "token", "rm", "ada")
	rig.Equal(t, "the leases that are left", len(w.Status().BrowserLeases), 1)
	rig.Match(t, run.Exits(125).Stderr, "token")
	rig.Match(t, waiter.Exits(125).Stderr, "token has been removed")
	_, _ = io.Copy(io.Discard, stream)
	for _, conn := range sockets {
		for err := error(nil); err == nil; {
			_, _, err = conn.Read(ctx)
		}
	}
	rig.Check(t, ctx.Err())

	// The profile waits for a new token of the same name, or for the admin to erase it.
	again := w.add("ada")
	_, status := ada.dial(ctx, "/ui/feed")
	rig.Equal(t, "the status for the page of the old token", status, http.StatusUnauthorized)
	back := again.Take(`{"browser": {"headless": true, "profile": "work"}, "wait": true, "ttl_ms": 3600000}`)
	rig.Equal(t, "the login", w.User(back.Browser.CDPURL), "ada")
	rig.Match(t, w.Must("offstage", "profile", "ls", "--user", "ada"), fmt.Sprintf(`^PROFILE.*\nwork +lease %d .*$`, back.Lease))
	w.Must("offstage", "token", "rm", "ada")
	w.Must("offstage", "profile", "rm", "--user", "ada", "work")
	rig.Match(t, w.Must("offstage", "profile", "ls", "--user", "ada"), "no profiles")
	rig.Match(t, w.Must("offstage", "profile", "ls"), fmt.Sprintf(`^PROFILE.*\nwork +lease %d .*$`, own.Lease))
}
