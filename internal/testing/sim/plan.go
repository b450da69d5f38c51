package sim

import (
	"slices"
	"time"

	"github.com/offstage-dev/offstage/internal/browser/spec"
	"github.com/offstage-dev/offstage/internal/lease"
)

const firstPort = 7000

// plan holds the parameters that a seed chooses before its run begins, so that runs differ in kind.
type plan struct {
	rules    lease.Config
	actions  int
	gap      time.Duration // the longest time between actions
	latency  time.Duration // the longest time that an effect takes, unless it is slow
	profiles int
	mix      []action
	shared   bool // another broker could take the store over, so a failed commit is an outage
	team     bool // it has named users
	// browser and wait are the probabilities that a request wants a browser, and that it waits.
	browser, wait float64
	faults
}

// faults holds the probability of each kind of fault, such as an effect being slow or failing.
type faults struct {
	slow, fail, lie, storeError, crash, stall, leaveWindows, download, interrupt float64
}

func (s *sim) makePlan() plan {
	p := plan{
		rules: lease.Config{
			Max: 1 + s.IntN(4), Prefix: "d", Spares: s.IntN(3), Scrubs: s.chance(0.8), Browsers: 1 + s.IntN(4),
			Allocator:      "local",
			IdleTTL:        s.duration(time.Second, 1, 5, 20),
			SweepInterval:  s.duration(time.Second, 2, 10, 30),
			WaitTimeout:    s.duration(time.Second, 2, 10, 60),
			StartTimeout:   s.duration(time.Second, 3, 10),
			ParkAfter:      s.duration(time.Millisecond, 100, 1000, 3000),
			ErasesProfiles: s.chance(0.95),
		},
		actions:  oneOf(s, 20, 60, 150),
		gap:      s.duration(time.Millisecond, 10, 100, 500, 2000),
		latency:  s.duration(time.Millisecond, 0, 10, 100, 500),
		profiles: 1 + s.IntN(5),
		shared:   s.chance(0.3),
		browser:  oneOf(s, 0, 0.5, 0.8, 1),
		wait:     oneOf(s, 0.3, 0.8, 1),
	}
	if s.chance(0.9) {
		p.rules.FirstPort, p.rules.LastPort = firstPort, firstPort+s.IntN(8)
	}
	if s.chance(0.05) {
		p.rules.Allocator, p.rules.Fixed, p.rules.Browsers = fixedAllocator, true, 1
	}
	if p.shared && s.chance(0.1) {
		p.rules.BrowsersOnly, p.browser = true, 1
	}
	p.mix = slices.Clone(actions)
	if p.team = s.chance(0.35); p.team {
		p.mix, p.browser, p.rules.TrustMembers = append(p.mix, teamActions...), max(p.browser, 0.8), s.chance(0.5)
		if s.chance(0.9) {
			p.rules.Catalog.Placement = spec.Container
		}
	}
	for _, feature := range features {
		if s.chance(0.4) {
			p.mix = append(p.mix, feature...)
		}
	}
	if p.shared {
		p.mix = append(p.mix, action{2, 1, (*sim).loseStore})
	}
	for i, a := range p.mix {
		p.mix[i].weight *= oneOf(s, a.least, 1, 2)
	}
	rate := func(most float64) float64 { return oneOf(s, 0, 0, most/5, most) }
	p.faults = faults{
		slow: rate(0.3), fail: rate(0.3), lie: rate(0.5), storeError: rate(0.3), crash: rate(0.01), stall: rate(0.5), leaveWindows: rate(0.5),
		download: rate(0.5), interrupt: rate(0.2),
	}
	return p
}
