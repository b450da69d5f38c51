package cdp_test

import (
	"fmt"
	"net"
	"net/url"
	"strings"
	"testing"

	"github.com/gobwas/ws"

	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/internal/server/cdp"
	"github.com/offstage-dev/offstage/internal/server/httpd"
	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

func TestAWrongSecretLeadsNowhere(t *testing.T) {
	w := newWorld(t)
	l, _ := w.open(w.route(1)), w.open(w.route(2))
	for _, base := range []string{l.CDPURL + "X", l.onMain + "X", l.bare + cdp.Prefix, w.main.URL + cdp.Prefix, l.bare + cdp.Prefix + "secret2"} {
		rig.Match(t, w.expect(404, "GET", base+"/json/list"), "its secret is wrong")
		rig.Match(t, w.expect(404, "GET", base+"/devtools/page/P1", handshake(standardKey)...), "its secret is wrong")
	}
}

func TestANamedHostOrAnOriginNeedsTheSecret(t *testing.T) {
	w := newWorld(t)
	l := w.open(w.route(1))
	w.expect(200, "GET", l.bare+"/json/list")
	w.expect(200, "GET", l.bare+"/json/list", "Host", "localhost:9")
	for _, header := range [][]string{{"Host", "broker.test:9"}, {"Origin", "https://elsewhere.test"}} {
		w.expect(403, "GET", l.bare+"/json/list", header...)
		w.expect(403, "GET", l.bare+"/devtools/browser/b1", append(handshake(standardKey), header...)...)
		w.expect(200, "GET", l.CDPURL+"/json/list", header...)
		w.expect(200, "GET", l.onMain+"/json/list", header...)
	}
}

func TestAListingPointsAtTheAddressThatTheClientUsed(t *testing.T) {
	w := newWorld(t)
	l := w.open(w.route(1))
	want := func(base string) string {
		return strings.ReplaceAll(listing, "HOST", strings.TrimPrefix(base, "http://"))
	}
	for _, base := range []string{l.bare, l.CDPURL, l.onMain} {
		rig.Equal(t, "the listing", w.expect(200, "GET", base+"/json/list"), want(base))
	}
	for _, base := range []string{l.CDPURL, l.onMain} {
		// A dollar sign is legal in a host, and must not be taken for a reference to a regexp group.
		rig.Equal(t, "the listing", w.expect(200, "GET", base+"/json/list", "Host", "a$1.test:9"), want("a$1.test:9/cdp/secret1"))
	}
}

func TestARequestIsForwardedWithoutItsOrigin(t *testing.T) {
	w := newWorld(t)
	l := w.open(w.route(1))
	rig.Equal(t, "what the browser saw", w.expect(201, "PUT", l.CDPURL+"/json/new?about:blank", "Origin", "https://elsewhere.test"), `PUT about:blank, origin ""`)
	w.expect(302, "GET", l.CDPURL+"/redirect") // the gateway does not follow it
}

func TestARequestThatCannotBeServedGetsItsCause(t *testing.T) {
	w := newWorld(t)
	l := w.open(w.route(1))
	body := w.expect(502, "GET", l.CDPURL+"/crash")
	rig.Match(t, body, "the browser cannot be reached")
	rig.Equal(t, "whether the error has the browser's own URL", strings.Contains(body, w.browser.URL), false)
	rig.Match(t, w.expect(404, "GET", l.CDPURL+"/devtools/page/gone", handshake(standardKey)...), "no such target")
	rig.Match(t, w.expect(400, "GET", l.CDPURL+"/devtools/page/P1", handshake("")...), "Sec-WebSocket-Key")
}

func TestCloseCutsOffOneLeaseAndTellsItsClientsWhy(t *testing.T) {
	w := newWorld(t)
	ended, other := w.open(w.route(1)), w.open(w.route(2))
	onMain, browser1 := w.connect(ended.WSURL, standardKey)
	onOwn, browser2 := w.connect(ended.bare+"/devtools/page/P1", standardKey)
	likeRod, browser3 := w.connect(ended.WSURL, "nil")
	bystander, browser4 := w.connect(other.WSURL, standardKey)

	w.Close(1, "the lease was released")
	for _, client := range []socket{onMain, onOwn} {
		rig.Equal(t, "the reason", client.expectClose(ws.StatusGoingAway), "the lease was released")
	}
	for _, s := range []socket{likeRod, browser1, browser2, browser3} {
		s.expectEnd()
	}
	rig.Match(t, w.expect(404, "GET", ended.onMain+"/json/list"), "its lease has ended")
	bystander.send(ws.OpText, true, "still here")
	rig.Equal(t, "the other lease's command", browser4.receive(ws.OpText), "still here")
}

func TestNoCommandReachesTheBrowserOnceCloseHasReturned(t *testing.T) {
	w := newWorld(t)
	client, browser := w.connect(w.open(w.route(1)).WSURL, standardKey)
	// The gateway cannot finish this frame, so it cannot send its close frame either.
	rig.Check(t, ws.WriteHeader(browser.conn, ws.Header{Fin: true, OpCode: ws.OpText, Length: 1 << 20}))
	_, err := browser.conn.Write(make([]byte, 64<<10))
	rig.Check(t, err)
	_, err = client.in.Peek(1)
	rig.Check(t, err)

	w.Close(1, "ended")
	_ = ws.WriteFrame(client.conn, ws.MaskFrame(ws.NewTextFrame([]byte("too late")))) // the gateway may have hung up
	if n, _ := browser.in.Read(make([]byte, 1)); n > 0 {
		t.Fatal("the browser got a command")
	}
}

func TestALongReasonIsShortenedToFitACloseFrame(t *testing.T) {
	w := newWorld(t)
	client, _ := w.connect(w.open(w.route(1)).WSURL, standardKey)
	w.Close(1, strings.Repeat("é", 100))
	rig.Equal(t, "the reason", client.expectClose(ws.StatusGoingAway), strings.Repeat("é", 61))
}

func TestANewLeaseDoesNotGetThePortOfOneThatHasJustEnded(t *testing.T) {
	w := newWorld(t)
	route := w.route(1)
	route.LastPort = w.ports.First + 100
	last := route.LastPort
	for range 3 {
		port := w.open(route).port
		if port <= last || port > last+50 { // other programs may have the ports in between
			t.Fatalf("port %d followed port %d", port, last)
		}
		w.Close(1, "ended")
		last = port
	}
}

func TestARestoredLeaseGetsItsPortAgain(t *testing.T) {
	w := newWorld(t)
	route := w.route(1)
	before := w.open(route)
	w.Close(1, "restarting")
	route.Port = before.port
	rig.Equal(t, "the addresses", *w.open(route).Browser, *before.Browser)
	w.expect(200, "GET", before.CDPURL+"/json/list")
}

func TestALeaseWhosePortIsTakenStillWorksOnTheBrokersPort(t *testing.T) {
	w := newWorld(t)
	route := w.route(1)
	route.Port = w.browser.Listener.Addr().(*net.TCPAddr).Port
	_, err := w.Open(route)
	defer w.Close(1, "ended")
	rig.Match(t, fmt.Sprint(err), "cannot open a port")
	w.expect(200, "GET", w.main.URL+cdp.Prefix+route.Secret+"/json/list")
}

func TestAVisitLastsAsLongAsItsConnection(t *testing.T) {
	w := newWorld(t)
	route, visits := w.route(1), make(chan struct{}, 2)
	route.Visit = func() func() {
		visits <- struct{}{}
		return func() { <-visits }
	}
	client, browser := w.connect(w.open(route).WSURL, standardKey)
	browser.send(ws.OpText, true, "event")
	client.receive(ws.OpText)
	rig.Equal(t, "the visits", len(visits), 1)
	rig.Check(t, client.conn.Close())
	rig.Await(t, "the visit to end", func() bool { return len(visits) == 0 })
}

func TestTheAddressesSuitWhereTheClientIs(t *testing.T) {
	describe := func(scheme string) *protocol.Browser {
		return cdp.New(&url.URL{Scheme: scheme, Host: "127.0.0.1:1"}, httpd.Ports{}).Describe(lease.Record{Secret: "S", Surface: "b1", CDPPort: 2})
	}
	want := protocol.Browser{Surface: "b1", CDPAddr: "127.0.0.1:2", CDPURL: "http://127.0.0.1:2/cdp/S", WSURL: "ws://127.0.0.1:1/cdp/S/devtools/browser/b1"}
	rig.Equal(t, "a local client's addresses", *describe("http"), want)
	want.WSURL = "ws://127.0.0.1:2/cdp/S/devtools/browser/b1"
	rig.Equal(t, "a local client's addresses when the broker serves TLS", *describe("https"), want)
	rig.Equal(t, "a remote client's addresses", *cdp.Rebase(&want, &url.URL{Scheme: "https", Host: "broker.test", Path: "/base/"}),
		protocol.Browser{Surface: "b1", CDPURL: "https://broker.test/base/cdp/S", WSURL: "wss://broker.test/base/cdp/S/devtools/browser/b1"})
}
