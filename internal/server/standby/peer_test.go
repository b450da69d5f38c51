package standby

import (
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"testing"
)

func TestARelayedProofHoldsOnlyAtAnAdvertisedAddress(t *testing.T) {
	for _, advertised := range []bool{false, true} {
		active := httptest.NewUnstartedServer(nil)
		relay := httptest.NewServer(httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: active.Listener.Addr().String()}))
		t.Cleanup(relay.Close)
		peer := NewPeer(active.Listener.Addr().(*net.TCPAddr), "", false)
		if advertised {
			peer = NewPeer(nil, relay.Listener.Addr().String(), false)
		}
		router := NewRouter(peer, "token", t.Logf)
		router.Activate(&Local{Handler: http.NotFoundHandler()})
		active.Config.Handler = router
		active.Start()
		t.Cleanup(active.Close)

		for server, want := range map[*httptest.Server]bool{active: true, relay: advertised} {
			conn, err := (&dialer{Peer: peer}).dialAt(t.Context(), server.Listener.Addr().String())
			if err == nil {
				_ = conn.Close()
			}
			if (err == nil) != want {
				t.Errorf("advertised %v, through the relay %v: got the error %v", advertised, server == relay, err)
			}
		}
	}
}
