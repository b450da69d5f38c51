package pdpp

import (
	"cmp"

	"github.com/offstage-dev/offstage/internal/broker"
)

// launch is the part of a reply that tells the runtime how its browser was started.
type launch struct {
	Executable            string           `json:"executable"`
	BrowserVersion        string           `json:"browser_version,omitempty"`
	EngineMode            string           `json:"engine_mode"`
	DisplayBackend        string           `json:"display_backend"`
	ObservedVisibility    string           `json:"observed_visibility"`
	StreamsWhileConcealed bool             `json:"streams_while_concealed"`
	MilestonesMS          map[string]int64 `json:"milestones_ms"`
}

// describe returns the launch details for a reply. It returns nil for a browser that the broker did not start, because
// the broker does not know how it was started.
func (ps Presentations) describe(h broker.Hosted, headless bool) *launch {
	for _, p := range ps {
		if headless != (p == Headless) {
			continue
		}
		visibility := p[2]
		if headless { // the contract has no value for a browser with no window
			visibility = "unknown"
		}
		return &launch{
			Executable: cmp.Or(h.Program, "unknown"), BrowserVersion: h.Version, EngineMode: p[0], DisplayBackend: p[1], ObservedVisibility: visibility,
			StreamsWhileConcealed: true, // our flags keep a window drawing when it is out of sight
			MilestonesMS:          map[string]int64{"spawned": h.Queued.Milliseconds(), "cdp_ready": h.Waited.Milliseconds()},
		}
	}
	return nil
}
