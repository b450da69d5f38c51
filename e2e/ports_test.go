//go:build linux

package e2e

import (
	"fmt"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

func init() {
	// bind prints the ports in the named variables, and binds them only once its input has ended.
	rig.Fixtures["bind"] = func(names []string) error {
		if err := rig.Fixtures["linger"](names); err != nil {
			return err
		}
		for _, name := range names {
			if _, err := net.Listen("tcp", "127.0.0.1:"+os.Getenv(name)); err != nil {
				return err
			}
		}
		return nil
	}
}

func TestFiftyRunsLeaseThreePortsEachAndBindThemLate(t *testing.T) {
	slow(t)
	r := newRig(t)
	r.Setenv("OFFSTAGE_MAX", "50")
	var runs []*rig.Process
	for range 50 {
		runs = append(runs, r.Start("offstage", "run", "--no-desktop", "--port", "A", "--port", "B", "--port", "C", "--", "fixture", "bind", "A", "B", "C"))
	}
	ports := map[int]bool{}
	for _, run := range runs {
		run.Line()
		for range 3 {
			ports[run.Number()] = true
		}
	}
	rig.Equal(t, "the number of ports", len(ports), 150)
	for _, run := range runs {
		rig.Check(t, run.Stdin.Close())
	}
	for _, run := range runs {
		run.Exits(0)
	}
}

func TestEveryKindOfOccupantIsSeen(t *testing.T) {
	r := start(newRig(t))
	port := r.FirstPort
	occupy := func(network, host string) net.Listener {
		l, err := net.Listen(network, net.JoinHostPort(host, fmt.Sprint(port)))
		if err != nil && network == "tcp6" {
			rig.Lacks(t, "this machine has no IPv6: "+err.Error())
		}
		rig.Check(t, err)
		t.Cleanup(func() { _ = l.Close() })
		port++
		return l
	}
	occupy("tcp4", "127.0.0.1")
	occupy("tcp4", "127.0.0.2")
	occupy("tcp4", "0.0.0.0")
	occupy("tcp6", "::1")
	occupy("tcp6", "::")
	occupy("tcp", "::") // both families

	// A server that closed a connection first and then exited leaves its port in TIME_WAIT.
	gone := occupy("tcp4", "127.0.0.1")
	visitor, err := net.Dial("tcp", gone.Addr().String())
	rig.Check(t, err)
	served, err := gone.Accept()
	rig.Check(t, err)
	_, _, _ = served.Close(), visitor.Close(), gone.Close()

	grant, _ := r.Lease(protocol.LeaseRequest{Desktop: new(false), Ports: 2})
	rig.Equal(t, "the ports", grant.Ports, []int{port, port + 1})
}

func TestARequestForTooManyPortsTakesNone(t *testing.T) {
	r := newRig(t)
	r.Broker("--ports", fmt.Sprintf("%d-%d", r.FirstPort, r.FirstPort+1))
	said := r.Exits(125, "offstage", "run", "--no-desktop", "--port", "A", "--port", "B", "--port", "C", "--", "true").Stderr
	rig.Match(t, said, `3 wanted.*--ports`)
	r.Must("offstage", "run", "--no-desktop", "--port", "A", "--port", "B", "--", "true")
}

func TestPortsInTheEphemeralRangeAreWarnedOf(t *testing.T) {
	r := newRig(t)
	rig.Equal(t, "what is said of a good range", r.Exits(0, "offstaged", "start").Stderr, "")
	r.StopBroker()

	first := number(t, strings.Fields(r.Read("/proc/sys/net/ipv4/ip_local_port_range"))[0])
	r.Setenv("OFFSTAGE_PORTS", fmt.Sprintf("%d-%d", max(first-5, 1024), first))
	const warning = `(?i)warning.*ephemeral.*outgoing connection`
	rig.Match(t, r.Exits(0, "offstaged", "start").Stderr, warning)
	r.StopBroker()
	rig.Match(t, r.Exits(0, "offstage", "run", "--no-desktop", "--", "true").Stderr, warning)
}
