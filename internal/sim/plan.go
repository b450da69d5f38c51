package sim

import (
	"time"

	"github.com/offstage-dev/offstage/internal/lease"
)

const firstPort = 7000

// plan is what a seed settles before its history begins, so that histories differ in kind.
type plan struct {
	rules    lease.Config
	actions  int
	gap      time.Duration // between actions, at most
	latency  time.Duration // of an effect, at most, when it is not slow
	weights  []int         // of the actions
	profiles int
	// The chances that a request wants a browser, and that it waits.
	browser, wait float64
	faults
}

// faults are chances: of each effect being slow or failing, and so on.
type faults struct {
	slow, fail, lie, storeError, crash, stall, litter float64
}

func (s *sim) makePlan() plan {
	p := plan{
		rules: lease.Config{
			Max: 1 + s.IntN(4), Prefix: "d", Spares: s.IntN(3), Scrubs: s.chance(0.8), Browsers: 1 + s.IntN(4),
			IdleTTL:       s.duration(time.Second, 1, 5, 20),
			SweepInterval: s.duration(time.Second, 2, 10, 30),
			WaitTimeout:   s.duration(time.Second, 2, 10, 60),
			StartTimeout:  s.duration(time.Second, 3, 10),
		},
		actions:  oneOf(s, 20, 60, 150),
		gap:      s.duration(time.Millisecond, 10, 100, 500, 2000),
		latency:  s.duration(time.Millisecond, 0, 10, 100, 500),
		profiles: 1 + s.IntN(5),
		browser:  oneOf(s, 0, 0.5, 0.8, 1),
		wait:     oneOf(s, 0.3, 0.8, 1),
	}
	if s.chance(0.9) {
		p.rules.FirstPort, p.rules.LastPort = firstPort, firstPort+s.IntN(8)
	}
	if s.chance(0.05) {
		p.rules.Fixed, p.rules.Browsers = true, 1
	}
	for _, a := range actions {
		p.weights = append(p.weights, a.weight*oneOf(s, a.least, 1, 2))
	}
	rate := func(most float64) float64 { return oneOf(s, 0, 0, most/5, most) }
	p.faults = faults{
		slow: rate(0.3), fail: rate(0.3), lie: rate(0.5), storeError: rate(0.3), crash: rate(0.01), stall: rate(0.5), litter: rate(0.5),
	}
	return p
}
