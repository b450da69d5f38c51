package cdp

import (
	"net/http"

	"github.com/offstage-dev/offstage/internal/browser"
	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/internal/server/httpd"
	"github.com/offstage-dev/offstage/protocol"
)

// The route of an on-demand lease keeps the lease's addresses. It passes each request to an inner route, which lasts
// only as long as one browser does.

// onDemandSurface stands in for a browser's id in the addresses of an on-demand lease.
const onDemandSurface = "on-demand"

var errBrowserLost = protocol.Errorf(protocol.StartFailed, "the lease's browser ended as soon as it had started; connect again")

// Switch points an on-demand lease's addresses at a browser, or at none if the handle is empty. It disconnects the
// clients of the last browser before it returns, and sends them the reason.
func (g *Gateway) Switch(id lease.ID, to browser.Handle, why string) {
	if r := g.route(id); r != nil {
		r.switchTo(to, why)
	}
}

func (r *route) switchTo(to browser.Handle, why string) {
	var next *route
	if to.Endpoint != "" {
		config := r.Route
		config.Handle, config.Connect = to, nil
		next = newRoute(config)
		next.replaceable = true
	}
	if last := r.inner.Swap(next); last != nil {
		last.close(why)
	}
}

// serveOnDemand waits for the lease to have a browser, and then forwards the request.
func (r *route) serveOnDemand(w http.ResponseWriter, request *http.Request, base, path string) {
	socket := httpd.WantsSocket(request)
	if refusal := checkHandshake(request); socket && refusal != nil { // such a request is not worth a browser
		httpd.Fail(w, refusal)
		return
	}
	done, err := r.Connect(request.Context())
	if err != nil {
		httpd.Fail(w, err)
		return
	}
	usage := newUsage(r.Use, done)
	defer usage.close()
	switch inner := r.inner.Load(); {
	case inner == nil:
		httpd.Fail(w, errBrowserLost)
	case socket:
		inner.relay(w, request, path, usage)
	default:
		inner.serve(w, request, base, path)
	}
}
