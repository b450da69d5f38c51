package rig

import (
	"errors"
	"testing"

	"github.com/offstage-dev/offstage/internal/rig/postgres"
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

// Link opens a way to a server that the test can cut.
func Link(t testing.TB, server *postgres.Server) *postgres.Link {
	t.Helper()
	link, err := server.Link()
	Check(t, err)
	t.Cleanup(link.Close)
	return link
}
