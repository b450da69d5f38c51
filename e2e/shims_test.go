//go:build linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
)

func TestADesktopsShimIsTheSmallProgramOnlyIfThatIsOfTheBrokersVersion(t *testing.T) {
	r := newRig(t, "Xvfb")
	dir := filepath.Join(r.Dir, "installed")
	rig.Check(t, os.Mkdir(dir, 0o700))
	broker, small := filepath.Join(dir, "offstaged"), filepath.Join(dir, "offstage")
	r.Must("cp", rig.Program("offstaged"), rig.Program("offstage"), dir)
	r.Must(broker, "start", "--spares", 0, "--max", 4, "--ports", r.Ports())
	nextShim := func() string {
		xvfb := server(t, r, startTenant(t, r).env["DISPLAY"])
		path, err := os.Readlink(fmt.Sprintf("/proc/%s/exe", statusOf(xvfb, "PPid")))
		rig.Check(t, err)
		return filepath.Base(path)
	}
	rig.Equal(t, "the shim's program", nextShim(), "offstage")

	rig.Check(t, os.Remove(small))
	rig.Equal(t, "the shim's program when the broker is installed alone", nextShim(), "offstaged")

	// The script makes the versions differ, as they do after an upgrade, which also replaces the broker's file.
	script := fmt.Sprintf("#!/bin/sh\nOFFSTAGE_SHIM_VERSION=other exec '%s' \"$@\"\n", rig.Program("offstage"))
	r.Write(small, script)
	rig.Check(t, os.Chmod(small, 0o700))
	rig.Check(t, os.Remove(broker))
	rig.Equal(t, "the shim's program after an upgrade", nextShim(), "offstaged (deleted)")
}
