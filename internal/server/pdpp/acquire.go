package pdpp

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/offstage-dev/offstage/internal/broker"
	"github.com/offstage-dev/offstage/internal/browser"
	"github.com/offstage-dev/offstage/internal/browser/chromium"
	"github.com/offstage-dev/offstage/internal/browser/profile"
	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/internal/server/httpd"
	"github.com/offstage-dev/offstage/internal/server/wire"
	"github.com/offstage-dev/offstage/protocol"
)

const (
	defaultTimeout, maxTimeout = 30 * time.Second, 2 * time.Minute
	// retryGrace is how long a request keeps its place in the queue after its client has disconnected. PDPP's runtime
	// disconnects every 5 s, and retries 250 ms later.
	retryGrace = 2 * time.Second
)

// acquireRequest is the validated body of a POST request for a browser.
type acquireRequest struct {
	run, connector string
	connection     string // the earliest runtimes send none, which gives ""
	headless       bool
	migrate        bool
	timeout        time.Duration
	policy         string
}

type surface struct {
	ID     string  `json:"surface_id"`
	CDPURL string  `json:"cdp_url"`
	Launch *launch `json:"launch,omitempty"`
}

func parseAcquireRequest(body []byte, shows Presentations) (o acquireRequest, err error) {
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
	// Reject null. Treating a null connection_id as absent would open the connector's shared profile.
	for _, name := range []string{"connection_id", "headless", "migrate_connector_profile"} {
		if string(m[name]) == "null" {
			return o, badRequest("%s must not be null", name)
		}
	}
	ms := uint64(defaultTimeout.Milliseconds())
	if m.Decode(wire.Into{"acquire_timeout_ms": &ms}) != nil {
		return o, badRequest("acquire_timeout_ms must be a whole number, 0 or more")
	}
	o.timeout = time.Duration(min(ms, uint64(maxTimeout.Milliseconds()))) * time.Millisecond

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
	o.policy, err = shows.check(m["presentation_policy"], o.headless)
	return o, err
}

func (s *call) acquire(w http.ResponseWriter, r *http.Request) (any, error) {
	body, err := httpd.Body(w, r)
	if err != nil {
		return nil, badRequest("%s", messageOf(err))
	}
	o, err := parseAcquireRequest(body, s.Shows)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), o.timeout)
	defer cancel()
	defer context.AfterFunc(r.Context(), func() { time.AfterFunc(retryGrace, cancel) })()

	grant, err := s.take(broker.TakenBy(ctx, httpd.Sender(r)), o)
	switch {
	case err == nil:
		return surface{ID: fmt.Sprintf("%d.%s", grant.Lease, o.run), CDPURL: "http://" + grant.Browser.CDPAddr, Launch: s.Shows.describe(grant, o.headless)}, nil
	case ctx.Err() == nil || codeOf(err) != protocol.Cancelled && !errors.Is(err, ctx.Err()):
		return nil, toRefusal(err, o)
	case r.Context().Err() == nil:
		// This answer fails the run, so no retry will collect the browser that is starting. Cancel the launch, without
		// waiting for the browser to stop.
		_ = s.Broker.Dismiss(ctx, lease.Dismiss{Key: keyOf(o.run)})
	}
	return nil, refuse(http.StatusServiceUnavailable, "surface_start_timeout", "no browser was ready within %s; offstage ps shows who has them", o.timeout)
}

func (s *call) take(ctx context.Context, o acquireRequest) (broker.Hosted, error) {
	name := profileOf(o.connector, o.connection)
	if o.migrate && o.connection != "" {
		session := s.Broker.Connect(0)
		err := session.InheritProfile(ctx, profileOf(o.connector, ""), name, keyOf(o.run))
		if session.Close(); err != nil {
			return broker.Hosted{}, err
		}
	}
	request := protocol.LeaseRequest{Tag: keyOf(o.run), Wait: true, Browser: &protocol.BrowserRequest{Profile: name, Headless: o.headless}}
	return s.Broker.Host(ctx, request, keyOf(o.run), o.policy)
}

// toRefusal converts a broker error to the contract's error code, with an HTTP status that shows whether the client or
// the host is at fault.
func toRefusal(err error, o acquireRequest) *refusal {
	status, code, message := http.StatusBadGateway, "surface_start_failed", messageOf(err)
	switch kind := codeOf(err); {
	case kind == protocol.Cancelled:
		status, message = http.StatusConflict, fmt.Sprintf("run %s has been released", o.run)
	case kind == protocol.NotYours, kind == protocol.Unauthorized:
		status = http.StatusForbidden
	case kind == protocol.BadRequest:
		status, message = http.StatusConflict, fmt.Sprintf("run %s has a browser with another connector, connection, headless or presentation_policy", o.run)
	case kind == protocol.Full, kind == protocol.ProfileMode, errors.Is(err, profile.ErrInUse):
		status, code = http.StatusConflict, "browser_profile_in_use"
	case errors.Is(err, browser.ErrNoDesktop):
		code = "browser_display_unavailable"
	case errors.Is(err, chromium.ErrNoSandbox):
		code = "browser_sandbox_unavailable"
	case kind == protocol.WaitTimeout, errors.Is(err, browser.ErrLate), errors.Is(err, lease.ErrStartTimeout):
		status, code = http.StatusServiceUnavailable, "surface_start_timeout"
	case kind == protocol.Unavailable, kind == protocol.QueueFull:
		status = http.StatusServiceUnavailable
	}
	return refuse(status, code, "%s", message)
}
