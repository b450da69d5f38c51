package remote

import (
	"context"
	"fmt"
	"math"
	"net/http"

	"github.com/offstage-dev/offstage/internal/server/wire"
)

// follow forwards the frame and output ops, each to the route of the same name.
func (p *proxy) follow(ctx context.Context, m wire.Fields) (any, error) {
	id, err := m.Number("lease", math.MaxInt64)
	if err != nil {
		return nil, err
	}
	f, err := m.Follow()
	if err != nil {
		return nil, err
	}
	return p.forward(ctx, http.MethodPost, fmt.Sprintf("/v1/leases/%d/%s", id, m.Text("op")), f)
}
