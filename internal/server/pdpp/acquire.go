package pdpp

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/offstage-dev/offstage/internal/browser"
	"github.com/offstage-dev/offstage/internal/browser/chromium"
	"github.com/offstage-dev/offstage/internal/browser/profile"
	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/internal/server/httpd"
	"github.com/offstage-dev/offstage/internal/server/wire"
	"github.com/offstage-dev/offstage/protocol"
)

const (
	usualBudget, longestBudget = 30 * time.Second, 2 * time.Minute
	// repeatPatience is how long a request keeps its place in the queue after its
	// client has hung up. The runtime does that every 5 s, and asks again 250 ms later.
	repeatPatience = 2 * time.Second
)

// order is a valid POST.
type order struct {
	run, connector string
	connection     string // "" from the earliest runtimes
	headless       bool
	migrate        bool
	budget         time.Duration
}

type surface struct {
	ID     string `json:"surface_id"`
	CDPURL string `json:"cdp_url"`
}

func parseOrder(body []byte, shows Presentations) (o order, err error) {
	m, err := wire.Parse(body)
	if err == nil {
		err = m.Decode(wire.Into{
			"run_id": &o.run, "connector_id": &o.connector, "connection_id": &o.connection,
			"headless": &o.headless, "migrate_connector_profile": &o.migrate,
		})
	}
	if err != nil {
		return o, badRequest("%s", messageOf(err))
	}
	// A null connection must not be taken for none, which would open the connector's shared profile.
	for _, name := range []string{"connection_id", "headless", "migrate_connector_profile"} {
		if string(m[name]) == "null" {
			return o, badRequest("%s must not be null", name)
		}
	}
	ms := uint64(usualBudget.Milliseconds())
	if m.Decode(wire.Into{"acquire_timeout_ms": &ms}) != nil {
		return o, badRequest("acquire_timeout_ms must be a whole number, 0 or more")
	}
	o.budget = time.Duration(min(ms, uint64(longestBudget.Milliseconds()))) * time.Millisecond

	if err := checkIdentifier("run_id", o.run); err != nil {
		return o, err
	}
	if err := checkIdentifier("connector_id", o.connector); err != nil {
		return o, err
	}
	if m["connection_id"] != nil {
		if err := checkIdentifier("connection_id", o.connection); err != nil {
			return o, err
		}
	}
	return o, shows.check(m["presentation_policy"], o.headless)
}

func (s *Server) acquire(w http.ResponseWriter, r *http.Request) (any, error) {
	body, err := httpd.Body(w, r)
	if err != nil {
		return nil, badRequest("%s", messageOf(err))
	}
	o, err := parseOrder(body, s.Shows)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), o.budget)
	defer cancel()
	defer context.AfterFunc(r.Context(), func() { time.AfterFunc(repeatPatience, cancel) })()

	grant, err := s.take(ctx, o)
	switch {
	case err == nil:
		return surface{ID: fmt.Sprintf("%d.%s", grant.Lease, o.run), CDPURL: "http://" + grant.Browser.CDPAddr}, nil
	case ctx.Err() == nil || codeOf(err) != protocol.Cancelled && !errors.Is(err, ctx.Err()):
		return nil, whyNot(err, o)
	case r.Context().Err() == nil:
		// The run fails on this answer, so no repeat will come for the launch. Its stop is not waited for.
		_ = s.Broker.Dismiss(ctx, lease.Dismiss{Key: keyOf(o.run)})
	}
	return nil, refuse(http.StatusServiceUnavailable, "surface_start_timeout", "no browser was ready within %s; offstage ps shows who has them", o.budget)
}

func (s *Server) take(ctx context.Context, o order) (protocol.Grant, error) {
	name := profileOf(o.connector, o.connection)
	if o.migrate && o.connection != "" {
		session := s.Broker.Connect(0)
		err := session.InheritProfile(ctx, profileOf(o.connector, ""), name, keyOf(o.run))
		if session.Close(); err != nil {
			return protocol.Grant{}, err
		}
	}
	request := protocol.LeaseRequest{Tag: keyOf(o.run), Wait: true, Browser: &protocol.BrowserRequest{Profile: name, Headless: o.headless}}
	return s.Broker.Host(ctx, request, keyOf(o.run))
}

// whyNot gives a refusal the contract's code, and a status that says whose fault it is.
func whyNot(err error, o order) *refusal {
	status, code, message := http.StatusBadGateway, "surface_start_failed", messageOf(err)
	// A failed start's cause has come through a shim, as text.
	because := func(cause string) bool { return strings.Contains(message, cause) }
	switch kind := codeOf(err); {
	case kind == protocol.Cancelled:
		status, message = http.StatusConflict, fmt.Sprintf("run %s has been released", o.run)
	case kind == protocol.BadRequest:
		status, message = http.StatusConflict, fmt.Sprintf("run %s has a browser with another connector, connection or headless", o.run)
	case kind == protocol.Full, kind == protocol.ProfileMode, because(profile.ErrInUse.Error()):
		status, code = http.StatusConflict, "browser_profile_in_use"
	case because(browser.NeedsDesktop):
		code = "browser_display_unavailable"
	case because(chromium.SandboxAdvice):
		code = "browser_sandbox_unavailable"
	case kind == protocol.WaitTimeout, because("--start-timeout"):
		status, code = http.StatusServiceUnavailable, "surface_start_timeout"
	case kind == protocol.Unavailable, kind == protocol.QueueFull:
		status = http.StatusServiceUnavailable
	}
	return refuse(status, code, "%s", message)
}
