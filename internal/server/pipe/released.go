package pipe

import (
	"maps"

	"github.com/offstage-dev/offstage/internal/desktop/session"
	"github.com/offstage-dev/offstage/internal/server/wire"
	"github.com/offstage-dev/offstage/internal/system/home"
	"github.com/offstage-dev/offstage/protocol"
)

// isReleasedRun reports whether a hello comes from the offstage run of version 0.1. Every later one asks for heartbeats.
func isReleasedRun(hello wire.Fields) bool {
	return hello.Text("client") == "offstage run" && !hello.True("heartbeat")
}

// forReleasedRun removes the variables that separate a lease's session from the user's. Version 0.1 does not know of them,
// so it would set them even for --host-bus and xvfb-run, whose commands must stay in the user's session.
func forReleasedRun(grant protocol.Grant) protocol.Grant {
	grant.Env = maps.Clone(grant.Env)
	home.Forget(grant.Env, session.RuntimeDir)
	for _, name := range session.Addresses {
		delete(grant.Env, name)
	}
	return grant
}
