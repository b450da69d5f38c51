//go:build linux

// Package remote tests a broker that serves other machines: its store, its TLS and its clients.
package remote

import (
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }
