package client

import (
	"errors"
	"fmt"
	"slices"

	"github.com/offstage-dev/offstage/internal/text"
	"github.com/offstage-dev/offstage/protocol"
)

// supports refuses a request that the broker would only half fill, since it ignores members that it does not know.
func (c *Client) supports(r protocol.LeaseRequest) error {
	for _, need := range []struct {
		feature, what string
		asked         bool
	}{
		{"browser", "browsers", r.Browser != nil},
		{"ports", "count of ports", r.Ports > 0},
		{"priority", "priorities or wait timeouts", r.Priority != "" || r.WaitMS > 0},
		{"env", "choice of desktop", r.Desktop != nil && !*r.Desktop || r.Screen != "" || r.WM || r.Log},
	} {
		if need.asked && !slices.Contains(c.hello.Features, need.feature) {
			return c.outdated(protocol.Unsupported, "has no "+need.what)
		}
	}
	return nil
}

// explain adds the remedy to a broker's refusal of an op that it does not know.
func (c *Client) explain(op string, err error) error {
	if errors.Is(err, protocol.UnknownOp) {
		return c.outdated(protocol.UnknownOp, fmt.Sprintf("has no op %.40q", op))
	}
	return err
}

func (c *Client) outdated(code protocol.Code, lack string) error {
	remedy := "run `offstage restart`, which loses no held lease"
	if !slices.Contains(c.hello.Features, "restart") {
		remedy = "it cannot hand its leases over, so run `offstage stop` when they have ended"
	}
	return protocol.Errorf(code, "the running broker (version %s) %s; if it is older than this program, %s", text.Clip(c.hello.Version, 60), lack, remedy)
}
