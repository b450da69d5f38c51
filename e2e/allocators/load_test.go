//go:build linux && lab

package allocators

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	mathrand "math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/offstage-dev/offstage/internal/browser/devtools"
	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

// requestTimeout is long enough for a queue in which each request waits for one Pod to stop and another to start.
const requestTimeout = 3 * rig.Timeout

// remote is a broker as an HTTP client sees it.
type remote struct {
	url, token string
	// ctx cancels the calls that are in flight.
	ctx context.Context
}

// call sends a request, and returns the response's status, or 0 if there was no complete response.
func (b remote) call(method, path string, body, reply any) int {
	text, _ := json.Marshal(body)
	request, _ := http.NewRequestWithContext(b.ctx, method, b.url+path, bytes.NewReader(text))
	request.Header.Set("Authorization", "Bearer "+b.token)
	response, err := (&http.Client{Timeout: requestTimeout}).Do(request)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	if reply != nil && json.NewDecoder(response.Body).Decode(reply) != nil {
		return 0
	}
	return response.StatusCode
}

func (b remote) readiness() int { return b.call(http.MethodGet, "/readyz", nil, nil) }

// ask requests a lease whose TTL outlasts any test. If the request is refused, the grant has no Browser.
func (b remote) ask(profile, key string) (grant protocol.Grant) {
	request := map[string]any{"browser": headless(profile).Browser, "key": key, "wait": true, "ttl_ms": 3_600_000}
	if b.call(http.MethodPost, "/v1/leases", request, &grant) == 0 {
		return protocol.Grant{}
	}
	return grant
}

func (b remote) take(t *testing.T, profile string) protocol.Grant {
	t.Helper()
	grant := b.ask(profile, rand.Text())
	if grant.Browser == nil {
		t.Fatalf("no browser was granted for %q", profile)
	}
	return grant
}

// load is a set of clients that lease, use and release browsers, and keep their own record of who has what. They send
// each request to any past or present broker, and repeat it until a broker answers.
type load struct {
	t      *testing.T
	rounds atomic.Int64 // the number of completed rounds

	mu      sync.Mutex
	brokers []remote
	hangUp  context.CancelFunc
	taken   map[string]int64 // the lease that has each browser and profile, and every lease id seen so far
}

func newLoad(t *testing.T) *load { return &load{t: t, hangUp: func() {}, taken: map[string]int64{}} }

// add adds a broker. It also cancels the calls in flight, because a broker that is cut off may never answer them.
func (l *load) add(b remote) {
	l.mu.Lock()
	defer l.mu.Unlock()
	defer l.hangUp()
	ctx, hangUp := context.WithCancel(l.t.Context())
	l.brokers, l.hangUp = append(l.brokers, b), hangUp
	for i := range l.brokers {
		l.brokers[i].ctx = ctx
	}
}

func (l *load) all() []remote {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.brokers)
}

func (l *load) newest() remote { all := l.all(); return all[len(all)-1] }

// start runs a client for each profile. The returned function stops the clients once they have finished their rounds.
func (l *load) start(profiles ...string) (stop func()) {
	var stopping atomic.Bool
	var clients sync.WaitGroup
	for _, profile := range profiles {
		clients.Go(func() {
			for !stopping.Load() && l.round(profile) {
				l.rounds.Add(1)
			}
		})
	}
	return func() { stopping.Store(true); clients.Wait() }
}

func (l *load) awaitProgress(after string) {
	l.t.Helper()
	goal := l.rounds.Load() + 8 // more than the rounds that are under way
	for done := l.rounds.Load(); done < goal; done = l.rounds.Load() {
		rig.Await(l.t, "another lease after "+after, func() bool { return l.rounds.Load() > done })
	}
}

// persist repeats an attempt until it succeeds, and reports whether it did.
func (l *load) persist(what string, done func(remote) bool) bool {
	for deadline := time.Now().Add(requestTimeout); !l.t.Failed(); time.Sleep(20 * time.Millisecond) {
		if all := l.all(); done(all[mathrand.IntN(len(all))]) {
			return true
		} else if time.Now().After(deadline) {
			l.t.Errorf("gave up trying to %s", what)
		}
	}
	return false
}

func (l *load) round(profile string) bool {
	var grant protocol.Grant
	key := rand.Text()
	if !l.persist("lease "+profile, func(b remote) bool { grant = b.ask(profile, key); return grant.Browser != nil }) {
		return false
	}
	path, parts := fmt.Sprint("/v1/leases/", grant.Lease), []string{"surface " + grant.Browser.Surface}
	if profile != "" {
		parts = append(parts, "profile "+profile)
	}
	l.claim(grant.Lease, append(parts, path))

	// A second holder would also be detected in the browser, because it would set its own cookie.
	inBrowser := func(action func(*devtools.Conn, context.Context) error) {
		l.persist("use "+path, func(remote) bool {
			ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
			defer cancel()
			return devtools.With(ctx, grant.Browser.CDPURL, action) == nil
		})
	}
	inBrowser(func(c *devtools.Conn, ctx context.Context) error {
		return c.SetCookies(ctx, devtools.Cookies{{"name": "holder", "value": key, "url": "http://shop.test/"}})
	})
	l.persist("renew "+path, func(b remote) bool {
		status := b.call(http.MethodPost, path+"/renew", struct{}{}, nil)
		if status == http.StatusNotFound {
			l.t.Errorf("lease %d was granted, and then lost", grant.Lease)
		}
		return status == http.StatusOK
	})
	inBrowser(func(c *devtools.Conn, ctx context.Context) error {
		cookies, err := c.Cookies(ctx)
		if err == nil && (len(cookies) != 1 || cookies[0]["value"] != key) {
			l.t.Errorf("the browser of lease %d has somebody else's cookies: %v", grant.Lease, cookies)
		}
		return err
	})

	l.mu.Lock()
	for _, part := range parts {
		delete(l.taken, part)
	}
	l.mu.Unlock()
	return l.persist("release "+path, func(b remote) bool {
		status := b.call(http.MethodDelete, path, nil, nil)
		return status == http.StatusOK || status == http.StatusNotFound // 404 means that an earlier attempt succeeded, but its answer was lost
	})
}

func (l *load) claim(lease int64, parts []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, part := range parts {
		if other, taken := l.taken[part]; taken {
			l.t.Errorf("%s was granted to lease %d, though lease %d has it", part, lease, other)
		}
		l.taken[part] = lease
	}
}
