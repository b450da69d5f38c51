package daemon

import (
	"runtime"

	"github.com/offstage-dev/offstage/internal/browser/spec"
	"github.com/offstage-dev/offstage/internal/config"
	"github.com/offstage-dev/offstage/internal/desktop"
	"github.com/offstage-dev/offstage/internal/lease"
)

// leaseConfig converts the settings into the lease state machine's configuration.
func leaseConfig(s config.Settings) lease.Config {
	r := s.Rules
	return lease.Config{
		Max: r.Max, Prefix: r.Prefix, FirstPort: r.FirstPort, LastPort: r.LastPort, Spares: r.Spares, Scrubs: desktop.Scrubs,
		Browsers: r.Browsers, Catalog: r.Catalog, Allocator: identity(s), Fixed: r.Fixed, BrowsersOnly: r.BrowsersOnly,
		IdleTTL: r.IdleTTL, SweepInterval: r.SweepInterval, WaitTimeout: r.WaitTimeout, StartTimeout: r.StartTimeout,
		ParkAfter: r.ParkAfter, ErasesProfiles: r.Catalog.Placement != spec.External, TrustMembers: r.TrustMembers,
		FixedDPI: runtime.GOOS != "linux",
	}
}
