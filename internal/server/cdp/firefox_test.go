package cdp_test

import (
	"fmt"
	"net"
	"net/http"
	"net/url"
	"testing"

	"github.com/offstage-dev/offstage/internal/browser/spec"
	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/internal/server/cdp"
	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

func TestAFirefoxHasOnlyItsOwnAddresses(t *testing.T) {
	w := newWorld(t)
	route := w.route(1)
	route.Engine = spec.Firefox
	l := w.open(route)
	b := w.Describe(lease.Record{Secret: route.Secret, Surface: "b1", CDPPort: l.port, Engine: spec.Firefox})
	rig.Equal(t, "the addresses", *b, protocol.Browser{Surface: "b1", BiDiURL: fmt.Sprintf("ws://127.0.0.1:%d/cdp/secret1/session", l.port), MarionettePort: l.port - 1})
	rig.Equal(t, "the addresses for another machine", *cdp.Rebase(b, &url.URL{Scheme: "https", Host: "pool.test"}),
		protocol.Browser{Surface: "b1", BiDiURL: "wss://pool.test/cdp/secret1/session"})
	rig.Match(t, w.expect(http.StatusNotImplemented, "GET", l.onMain+"/json/version"), "Firefox, which has no CDP")

	conn, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", b.MarionettePort))
	rig.Check(t, err)
	defer conn.Close()
	_, err = conn.Read(make([]byte, 1))
	rig.Check(t, err)
}
