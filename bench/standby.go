//go:build linux

package main

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/offstage-dev/offstage/internal/browser/devtools"
	"github.com/offstage-dev/offstage/internal/server/httpd"
	"github.com/offstage-dev/offstage/protocol"
)

func init() { register("standby", standby) }

// standby measures the time from killing the active broker until an existing lease can reach its browser again. One
// lease has a running browser. The others have browsers on demand, whose addresses the standby must also restore.
func standby(l *lab) []figure {
	const rounds, leases = 5, 200
	store := l.postgres()
	active, _ := l.startStandby(store)
	c := l.connect()
	var grant protocol.Grant
	for i := range leases {
		var err error
		grant, err = c.Lease(l.ctx, protocol.LeaseRequest{Browser: &protocol.BrowserRequest{Headless: true, OnDemand: i < leases-1}})
		check(err)
		check(c.Hold(l.ctx, protocol.HoldRequest{Lease: grant.Lease, PID: os.Getpid()}))
	}
	var took []time.Duration
	for range rounds {
		next, address := l.startStandby(store)
		forwarded := strings.Replace(grant.Browser.CDPURL, grant.Browser.CDPAddr, address, 1)
		check(devtools.With(l.ctx, forwarded, (*devtools.Conn).Check))
		began := time.Now()
		check(active.Process.Kill())
		_ = active.Wait()
		for _, url := range []string{forwarded, grant.Browser.CDPURL} { // the standby holds the first until it has taken over
			check(devtools.With(l.ctx, url, (*devtools.Conn).Check))
		}
		took, active = append(took, time.Since(began)), next
	}
	status, err := l.connect().Status(l.ctx)
	if check(err); len(status.BrowserLeases) != leases {
		check(fmt.Errorf("%d of the %d leases are left", len(status.BrowserLeases), leases))
	}
	l.run("offstage", "stop")
	worst := slices.Max(took)
	return []figure{{
		what: "kill -9 of the active broker until an old cdp_url answers (worst)", ours: ms(worst), target: "under 2 s", met: worst < 2*time.Second,
	}}
}

// startStandby starts a broker with --standby in the lab's home, and returns it and its address once it is ready.
func (l *lab) startStandby(store string) (*exec.Cmd, string) {
	free, err := httpd.ListenLoopback(0)
	check(err)
	address := free.Addr().String()
	check(free.Close())
	cmd := l.command("offstaged", "--serve", "--standby", "--store", store, "--http", address, "--spares", "0")
	check(cmd.Start())
	l.cleanup(func() { _ = l.command("offstage", "stop").Run(); _ = cmd.Process.Kill(); _ = cmd.Wait() })
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); l.sleep(10 * time.Millisecond) {
		if response, err := http.Get("http://" + address + "/readyz"); err == nil {
			if _ = response.Body.Close(); response.StatusCode == http.StatusOK {
				return cmd, address
			}
		}
	}
	check(fmt.Errorf("the broker at %s did not become ready", address))
	return nil, ""
}
