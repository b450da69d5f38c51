// Package hostagent borrows browsers from a host agent, by PDPP's host contract.
package hostagent

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"sync"
	"time"

	"github.com/offstage-dev/offstage/internal/browser"
	"github.com/offstage-dev/offstage/internal/browser/devtools"
	"github.com/offstage-dev/offstage/internal/browser/profile"
	"github.com/offstage-dev/offstage/internal/browser/tether"
	"github.com/offstage-dev/offstage/protocol"
)

const (
	// longestLaunch is the most that the contract lets a host take.
	longestLaunch = 2 * time.Minute
	quitPatience  = 5 * time.Second
)

// Options say which host to borrow from.
type Options struct {
	Endpoint, Token string
	// State is the broker's folder, which tells its runs from another broker's.
	State        string
	StartTimeout time.Duration
}

// Allocator is a host agent's client. Each surface is a run of its own.
type Allocator struct {
	*tether.Set
	agent
	owner        string
	startTimeout time.Duration
	logf         func(format string, args ...any)
	unlaunched   sync.Map // the ids of failed starts that left the host nothing to release
	heirs        sync.Map // the profiles whose next start is to ask for a migration
}

// Open returns an Allocator.
func Open(opts Options, host browser.Host) *Allocator {
	machine, _ := os.Hostname()
	sum := sha256.Sum256([]byte(machine + opts.State))
	a := &Allocator{agent: agent{endpoint: opts.Endpoint, token: opts.Token}, owner: fmt.Sprintf("offstage-%x", sum[:6]), logf: host.Logf}
	a.startTimeout = opts.StartTimeout
	a.Set = tether.New(host, a.answers)
	return a
}

func (a *Allocator) runOf(s browser.Surface) string { return a.owner + "-" + s.ID }

var pdppProfile = regexp.MustCompile(`^pdpp:([\w.-]{1,256})(?::([\w.-]{1,256}))?$`)

// profileOf names a surface's profile on the host, where even a throwaway must have one. A legacy one has no connection.
func (a *Allocator) profileOf(s browser.Surface) (connector, connection string) {
	if s.Profile == "" {
		return "offstage-throwaway", a.runOf(s)
	}
	if parts := pdppProfile.FindStringSubmatch(s.Profile); parts != nil {
		return parts[1], parts[2]
	}
	return "offstage", profile.Key(s.Profile)
}

// Migrate makes the Allocator a [browser.Migrator].
func (a *Allocator) Migrate(profile string) { a.heirs.Store(profile, true) }

// order is the body of a surface's POST.
func (a *Allocator) order(s browser.Surface) map[string]any {
	connector, connection := a.profileOf(s)
	_, migrate := a.heirs.LoadAndDelete(s.Profile)
	order := map[string]any{
		"run_id": a.runOf(s), "connector_id": connector, "headless": s.Headless,
		"migrate_connector_profile": migrate, "acquire_timeout_ms": longestLaunch.Milliseconds(),
	}
	if connection != "" {
		order["connection_id"] = connection
	}
	return order
}

// Start leases a browser from the host.
func (a *Allocator) Start(ctx context.Context, s browser.Surface) (browser.Handle, error) {
	if s.CopyOf != "" {
		a.unlaunched.Store(s.ID, true)
		return browser.Handle{}, protocol.Errorf(protocol.Unsupported, "a host agent cannot copy a profile")
	}
	var leased struct {
		ID     string `json:"surface_id"`
		CDPURL string `json:"cdp_url"`
	}
	timely, cancel := browser.InTime(ctx, a.startTimeout)
	defer cancel()
	err := a.call(timely, http.MethodPost, "leases", a.order(s), &leased)
	if err == nil && (leased.ID == "" || leased.CDPURL == "") {
		err = errors.New("the host agent's answer lacks surface_id or cdp_url; check --host-endpoint")
	}
	if err != nil {
		if launchedNothing(err) {
			a.unlaunched.Store(s.ID, true)
		}
		if refused, _ := errors.AsType[*refusal](err); errors.Is(err, browser.ErrLate) || refused != nil && refused.Code == "surface_start_timeout" {
			err = fmt.Errorf("%w; if the host is full, lower --browsers to what it has room for, since our idle browsers count there", err)
		}
		return browser.Handle{}, err
	}
	s.Handle = browser.Handle{Endpoint: leased.CDPURL, Ref: leased.ID}
	return a.Add(ctx, s)
}

// Stop gives a browser back. The host keeps its profile, unless it was a throwaway.
func (a *Allocator) Stop(ctx context.Context, s browser.Surface) error {
	if _, ok := a.unlaunched.LoadAndDelete(s.ID); ok {
		return nil
	}
	path := "runs/" + a.runOf(s) // which also bars a POST that is still on its way
	if s.Ref != "" {
		path = "leases/" + url.PathEscape(s.Ref)
		quit(ctx, s.Socket)
	}
	if err := a.remove(ctx, path); err != nil {
		return err
	}
	a.Remove(s.ID)
	if connector, connection := a.profileOf(s); s.Profile == "" {
		if err := a.remove(ctx, "profiles/"+connector+"/"+connection); err != nil {
			a.logf("the host keeps the folder of throwaway %s: %v", s.ID, err)
		}
	}
	return nil
}

// quit has the browser write out its cookies, since some hosts end it with a signal.
func quit(ctx context.Context, socket string) {
	ctx, cancel := context.WithTimeout(ctx, quitPatience)
	defer cancel()
	if conn, err := devtools.Dial(ctx, socket); err == nil {
		_ = conn.Quit(ctx)
		conn.Close()
	}
}
