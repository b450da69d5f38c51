// Package e2e tests the built programs as their users run them, on real X
// servers, terminals and processes.
package e2e

import (
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }
