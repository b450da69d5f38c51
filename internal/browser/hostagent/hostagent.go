// Package hostagent is the allocator that leases browsers from a host agent, using PDPP's host contract.
package hostagent

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"sync"
	"time"

	"github.com/offstage-dev/offstage/internal/browser"
	"github.com/offstage-dev/offstage/internal/browser/devtools"
	"github.com/offstage-dev/offstage/internal/browser/profile"
	"github.com/offstage-dev/offstage/internal/browser/tether"
	"github.com/offstage-dev/offstage/internal/util/text"
	"github.com/offstage-dev/offstage/protocol"
)

const (
	// maxLaunchTimeout is the longest time that the contract allows a host to take to launch a browser.
	maxLaunchTimeout = 2 * time.Minute
	quitTimeout      = 5 * time.Second
)

// Options say which host to borrow from.
type Options struct {
	Endpoint, Token string
	// State is the broker's state folder. It is hashed into run IDs, to distinguish this broker's runs from those of
	// other brokers.
	State        string
	StartTimeout time.Duration
}

// Allocator is a [browser.Allocator] that leases from a host agent. Each browser is a separate PDPP run.
type Allocator struct {
	*tether.Set
	agent
	owner        string
	startTimeout time.Duration
	logf         func(format string, args ...any)
	unlaunched   sync.Map // the IDs of browsers whose Start failed and left nothing on the host to release
	toMigrate    sync.Map // the profiles whose next Start must request a migration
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

var pdppProfile = text.Pattern(`^pdpp:([\w.-]{1,256})(?::([\w.-]{1,256}))?$`)

// profileOf returns the connector and connection that identify a browser's profile on the host. The host requires a
// profile even for a throwaway. For a legacy profile, connection is "".
func (a *Allocator) profileOf(s browser.Surface) (connector, connection string) {
	if s.Profile == "" {
		return "offstage-throwaway", a.runOf(s)
	}
	if parts := pdppProfile().FindStringSubmatch(s.Profile); parts != nil {
		return parts[1], parts[2]
	}
	return "offstage", profile.Key(s.Profile)
}

// Migrate implements [browser.Migrator].
func (a *Allocator) Migrate(profile string) { a.toMigrate.Store(profile, true) }

// leaseRequest returns the body of the POST request that leases a browser.
func (a *Allocator) leaseRequest(s browser.Surface) map[string]any {
	connector, connection := a.profileOf(s)
	_, migrate := a.toMigrate.LoadAndDelete(s.Profile)
	leaseRequest := map[string]any{
		"run_id": a.runOf(s), "connector_id": connector, "headless": s.Headless,
		"migrate_connector_profile": migrate, "acquire_timeout_ms": maxLaunchTimeout.Milliseconds(),
	}
	if connection != "" {
		leaseRequest["connection_id"] = connection
	}
	return leaseRequest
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
	startCtx, cancel := browser.InTime(ctx, a.startTimeout)
	defer cancel()
	err := a.call(startCtx, http.MethodPost, "leases", a.leaseRequest(s), &leased)
	if err == nil && (leased.ID == "" || leased.CDPURL == "") {
		err = errors.New("the host agent's answer lacks surface_id or cdp_url; check --host-endpoint")
	}
	if err != nil {
		if launchedNothing(err) {
			a.unlaunched.Store(s.ID, true)
		}
		if errors.Is(err, browser.ErrLate) {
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
	path := "runs/" + a.runOf(s) // deleting the run also makes the host reject a POST that is still in flight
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

// quit closes the browser gracefully so that it saves its cookies, because some hosts would end it with a signal.
func quit(ctx context.Context, socket string) {
	ctx, cancel := context.WithTimeout(ctx, quitTimeout)
	defer cancel()
	if conn, err := devtools.Dial(ctx, socket); err == nil {
		_ = conn.Quit(ctx)
		conn.Close()
	}
}
