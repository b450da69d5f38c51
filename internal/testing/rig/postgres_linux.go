package rig

import (
	"errors"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig/postgres"
)

// Postgres starts a server for one test. Call it before New, so that it outlasts the rig's broker.
func Postgres(t testing.TB) *postgres.Server {
	t.Helper()
	server, err := postgres.Start(false)
	if errors.Is(err, postgres.ErrMissing) {
		Lacks(t, err.Error())
	}
	Check(t, err)
	t.Cleanup(server.Close)
	return server
}

// Link opens a proxy to server, which the test can cut to simulate a network partition.
func Link(t testing.TB, server *postgres.Server) *postgres.Link {
	t.Helper()
	link, err := server.Link()
	Check(t, err)
	t.Cleanup(link.Close)
	return link
}

// Replica starts a read-only standby of server.
func Replica(t testing.TB, server *postgres.Server) *postgres.Server {
	t.Helper()
	replica, err := server.Replica()
	Check(t, err)
	t.Cleanup(replica.Close)
	return replica
}

// PgBouncer starts PgBouncer in front of server, with the given lines in its settings, and returns its URL.
func PgBouncer(t testing.TB, server *postgres.Server, settings ...string) string {
	t.Helper()
	pooler, err := server.Pooler(settings...)
	if errors.Is(err, postgres.ErrMissing) {
		Lacks(t, err.Error())
	}
	Check(t, err)
	t.Cleanup(pooler.Close)
	return pooler.URL()
}
