//go:build linux

package upgrade

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
)

func TestTheNewBrokerEndsTheStraysOfReleasedRuns(t *testing.T) {
	m := newMachine(t)
	var jobs []int
	startRuns := func() {
		for _, mode := range []string{"--detach=false", "--detach"} {
			file := "job" + strconv.Itoa(len(jobs))
			run := m.Start(m.oldCLI, "run", "--no-desktop", mode, "--", "sh", "-c", "fixture sleep >"+file+" & wait")
			rig.Await(t, "the job to start", func() bool { return strings.HasSuffix(m.Read(file), "\n") })
			job, err := strconv.Atoi(strings.TrimSpace(m.Read(file)))
			rig.Check(t, err)
			if jobs = append(jobs, job); mode == "--detach" {
				run.Exits(0)
			}
		}
	}
	killTogether := func(pattern string) {
		victims := m.pids(pattern)
		rig.Freeze(t, victims...)
		for _, pid := range victims {
			rig.Kill(pid)
		}
		rig.AwaitGone(t, victims...)
	}
	expectNoJobs := func() {
		m.AwaitLeases(0)
		rig.Equal(t, "whether a job is left", slices.ContainsFunc(jobs, rig.Alive), false)
	}

	startRuns() // under the released broker, which stores no trees
	killTogether(`offstage run |__shim (run|guard) | --serve`)
	m.install("offstaged", rig.Program("offstaged"))
	m.Must(m.oldCLI, "ps")
	expectNoJobs()

	startRuns()
	killTogether(`offstage run |__shim (run|guard) `)
	expectNoJobs()
}
