package docker

import (
	"fmt"
	"regexp"
	"sync/atomic"

	"github.com/moby/moby/api/types/container"

	"github.com/offstage-dev/offstage/internal/util/text"
)

const cpuPeriod = 100_000 // microseconds

// These match the errors of crun and runc for a cgroup that lacks a controller, as rootless Podman's often does. The
// engine is not asked beforehand, because only a start shows what the runtime can do.
var (
	noCPUController    = text.Pattern("controller .cpu. |cpu\\.max")
	noMemoryController = text.Pattern("controller .memory. |memory\\.(swap\\.)?max")
)

// unenforced records the default limits that the engine has turned out not to support.
type unenforced struct{ cpus, memory atomic.Bool }

// resources returns the limits for a new container.
func (a *Allocator) resources() (r container.Resources) {
	if !a.unenforced.memory.Load() {
		r.Memory = a.opts.Memory
	}
	if a.opts.CPUs > 0 && !a.unenforced.cpus.Load() { // use a quota, which unlike a CPU count may exceed what the machine has
		r.CPUPeriod, r.CPUQuota = cpuPeriod, int64(a.opts.CPUs*cpuPeriod)
	}
	return r
}

// dropLimit handles the failure of a container that was given the limits in asked. If the cause is a default limit that
// the engine cannot enforce, later containers go without that limit, and dropLimit returns nil. A limit that the user
// chose is never dropped.
func (a *Allocator) dropLimit(asked container.Resources, failure error) error {
	for _, limit := range []struct {
		flag, controller string
		asked, chosen    bool
		missing          *regexp.Regexp
		dropped          *atomic.Bool
	}{
		{"--docker-cpus", "cpu", asked.CPUQuota > 0, a.opts.CPUsChosen, noCPUController(), &a.unenforced.cpus},
		{"--docker-memory", "memory", asked.Memory > 0, a.opts.MemoryChosen, noMemoryController(), &a.unenforced.memory},
	} {
		if !limit.asked || !limit.missing.MatchString(failure.Error()) {
			continue
		}
		if limit.chosen {
			return fmt.Errorf("the engine cannot enforce %[1]s; delegate the cgroup controller %[2]s to it, or give %[1]s none: %[3]w", limit.flag, limit.controller, failure)
		}
		if !limit.dropped.Swap(true) {
			a.host.Logf("warning: the engine lacks the cgroup controller %s, so browsers run without the default of %s", limit.controller, limit.flag)
		}
		return nil
	}
	return failure
}
