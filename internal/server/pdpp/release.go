package pdpp

import (
	"errors"
	"net/http"
	"strconv"
	"strings"

	"github.com/offstage-dev/offstage/internal/browser/profile"
	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/protocol"
)

// leaseOf reads a surface_id, which is a lease's id and its run's. One that we never gave out has id 0.
func leaseOf(escaped string) (id lease.ID, key string, err error) {
	surfaceID, err := segment("surface_id", escaped)
	number, run, _ := strings.Cut(surfaceID, ".")
	n, _ := strconv.ParseInt(number, 10, 64)
	return lease.ID(n), keyOf(run), err
}

func (s *Server) releaseSurface(r *http.Request, escaped string) error {
	id, key, err := leaseOf(escaped)
	if err != nil || id == 0 {
		return err
	}
	return s.Broker.Dismiss(r.Context(), lease.Dismiss{Key: key, Lease: id})
}

func (s *Server) releaseRun(r *http.Request, escaped string) error {
	run, err := segment("run_id", escaped)
	if err != nil || !identifier.MatchString(run) { // no POST can have it, so there is nothing to bar
		return err
	}
	return s.Broker.Dismiss(r.Context(), lease.Dismiss{Key: keyOf(run), Bar: true})
}

func (s *Server) reveal(r *http.Request, escaped string) error {
	id, key, err := leaseOf(escaped)
	if err != nil || !s.Broker.Hosts(r.Context(), id, key) {
		return errNotFound
	}
	return refuse(http.StatusConflict, "browser_reveal_failed", "offstage keeps its browsers off your screen; offstage ui shows this one")
}

func (s *Server) resetProfile(r *http.Request, escaped string) error {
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
