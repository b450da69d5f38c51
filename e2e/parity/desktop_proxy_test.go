//go:build linux

package parity

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"sync"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
)

// A launched browser is driven through a pipe, so the caller's proxy neither blocks nor sees that traffic.
func TestClientsReachALeasePastTheCallersProxy(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	r, _ := newDesktopRig(t, "chromium", "chromedriver", "curl", "node", "/usr/bin/python3")
	r.Broker("--spares", 0)
	var mu sync.Mutex
	var loopback []string
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if host := request.URL.Hostname(); host == "127.0.0.1" || host == "localhost" {
			mu.Lock()
			defer mu.Unlock()
			loopback = append(loopback, request.URL.String())
		}
		w.WriteHeader(http.StatusBadGateway)
		fmt.Fprint(w, "the proxy")
	}))
	defer proxy.Close()
	lease := r.Must("offstage", "run", "--detach", "--headless", "--", "sleep", 1000)
	r.Setenv("HTTP_PROXY", proxy.URL)
	r.Setenv("ALL_PROXY", proxy.URL) // curl does not read HTTP_PROXY in capitals
	r.Setenv("NO_PROXY", "intranet.invalid")

	playwright := filepath.Join(rig.Root(), "node_modules", "playwright-core")
	seen := parse(t, r.Must("offstage", "exec", lease, "--", "sh", "-e", "proxy.sh", playwright))
	expect(t, seen, observations{"curl": "200", "Playwright": "true", "urllib": "200", "Selenium": "42", "elsewhere": "the proxy"})
	mu.Lock()
	defer mu.Unlock()
	rig.Equal(t, "the loopback requests that the proxy saw", loopback, nil)
}
