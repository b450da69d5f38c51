package pdpp

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/offstage-dev/offstage/internal/browser/profile"
	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/protocol"
)

// stopWait is the longest that a release waits for its browser to stop.
const stopWait = 3 * time.Second

// leaseOf parses a surface_id, which is a lease ID and a run ID joined by a dot. It returns ID 0 if the value does not
// start with a lease ID.
func leaseOf(escaped string) (id lease.ID, key string, err error) {
	surfaceID, err := segment("surface_id", escaped)
	number, run, _ := strings.Cut(surfaceID, ".")
	n, _ := strconv.ParseInt(number, 10, 64)
	return lease.ID(n), keyOf(run), err
}

func (s *call) releaseSurface(r *http.Request, escaped string) error {
	id, key, err := leaseOf(escaped)
	if err != nil || id == 0 {
		return err
	}
	return s.dismiss(r.Context(), lease.Dismiss{Key: key, Lease: id})
}

func (s *call) releaseRun(r *http.Request, escaped string) error {
	run, err := segment("run_id", escaped)
	if err != nil || !identifier().MatchString(run) { // no POST can have this run ID, so there is nothing to block
		return err
	}
	return s.dismiss(r.Context(), lease.Dismiss{Key: keyOf(run), Bar: true})
}

// dismiss ends a run's lease, and waits up to stopWait for its browser to stop. The runtime abandons any request after
// five seconds, so a slow stop finishes in the background. The profile stays reserved until then.
func (s *call) dismiss(ctx context.Context, d lease.Dismiss) error {
	stopping, cancel := context.WithTimeout(ctx, stopWait)
	defer cancel()
	err := s.Broker.Dismiss(stopping, d)
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		return s.Broker.AwaitStored(ctx)
	}
	return err
}

func (s *call) reveal(r *http.Request, path string) error {
	escaped, ok := strings.CutSuffix(path, "/reveal")
	if !ok {
		return s.unknown()
	}
	id, key, err := leaseOf(escaped)
	if err != nil || !s.Broker.Hosts(r.Context(), id, key) {
		return errNotFound
	}
	return refuse(http.StatusConflict, "browser_reveal_failed", "offstage keeps its browsers off your screen; offstage ui shows this one")
}

func (s *call) resetProfile(r *http.Request, escaped string) error {
	first, second, _ := strings.Cut(escaped, "/")
	connector, _ := segment("connector_id", first)
	connection, _ := segment("connection_id", second)
	if err := errors.Join(checkIdentifier("connector_id", connector), checkIdentifier("connection_id", connection)); err != nil {
		return err
	}
	names := []string{profileOf(connector, connection)}
	if r.URL.RawQuery == "legacy=remove" {
		names = append(names, profileOf(connector, ""))
	}
	session := s.Broker.Connect(0)
	defer session.Close()
	var answer error = errNotFound
	for _, name := range names {
		switch found, err := session.RemoveProfile(r.Context(), name); {
		case errors.Is(err, protocol.Full), errors.Is(err, protocol.ProfileMode), errors.Is(err, profile.ErrInUse):
			return refuse(http.StatusConflict, "profile_in_use", "%s", messageOf(err))
		case err != nil:
			return refuse(http.StatusInternalServerError, "profile_reset_failed", "%s", messageOf(err))
		case found:
			answer = nil
		}
	}
	return answer
}
