//go:build linux && lab

package allocators

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
)

// relay is a proxy between one broker and the lab's API server.
type relay struct {
	*httptest.Server
	down    atomic.Bool
	watches atomic.Int32
	reads   atomic.Int32 // the number of requests that read Pods, not counting watches
}

func (w *world) relayToCluster() *relay {
	config := w.Read(inLab(w.t, "broker.yaml"))
	found := rig.Match(w.t, config, `server: "(.*)", certificate-authority: ([^}]*)`)
	target, err := url.Parse(found[1])
	rig.Check(w.t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(w.Read(found[2])))
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport, proxy.ErrorLog = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}, log.New(io.Discard, "", 0)

	r := &relay{}
	r.Server = httptest.NewTLSServer(http.HandlerFunc(func(reply http.ResponseWriter, request *http.Request) {
		switch {
		case r.down.Load():
			http.Error(reply, "it is down", http.StatusServiceUnavailable)
			return
		case request.URL.Query().Has("watch"):
			r.watches.Add(1)
		case request.Method == http.MethodGet && strings.Contains(request.URL.Path, "/pods"):
			r.reads.Add(1)
		}
		proxy.ServeHTTP(reply, request)
	}))
	w.t.Cleanup(func() { r.cut(); r.Close() })
	authority := w.Write("relay.crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: r.Certificate().Raw})))
	w.Setenv("KUBECONFIG", w.Write("relay.yaml", strings.NewReplacer(found[1], r.URL, found[2], authority).Replace(config)))
	return r
}

func (r *relay) cut() {
	r.down.Store(true)
	r.CloseClientConnections()
}

func TestKubernetesWatchesOnceAndOutlastsItsAPIServer(t *testing.T) {
	t.Parallel()
	w := newWorld(t, kubernetes)
	api := w.relayToCluster()
	w.start("--sweep-interval", "200ms")
	w.take("")
	doomed := pods(t, w.Rig)
	kept := w.take("work")
	w.LogIn(kept.Browser.CDPURL, "ada")
	rig.Equal(t, "the listings and watches", []int32{api.reads.Load(), api.watches.Load()}, []int32{1, 1})

	api.cut()
	rig.Await(t, "a listing to fail", func() bool { return strings.Contains(w.Log(), "could not be listed") })
	rig.Match(t, w.refusal(headless("")), `the cluster could not create the Pod.*\(start-failed\)`)
	kept.release()
	rig.Equal(t, "the warm browser's login", w.User(w.take("work").Browser.CDPURL), "ada")
	w.kubectl("delete", doomed)
	rig.Equal(t, "the leases with no cluster", len(w.Status().BrowserLeases), 2)

	api.down.Store(false)
	w.awaitBrowsers(1)
	rig.Equal(t, "the lease that is left", w.Status().BrowserLeases[0].Profile, "work")
	w.StopBroker()
	rig.Equal(t, "browsers", w.browsers(), 0)
}
