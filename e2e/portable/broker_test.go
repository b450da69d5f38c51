package portable

import (
	"bufio"
	"fmt"
	"net"
	"testing"

	"github.com/offstage-dev/offstage/internal/system/ipc"
	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

func TestAPortWithAnOccupantOnAnyAddressIsSkipped(t *testing.T) {
	r := newRig(t)
	free := r.FirstPort
	for _, on := range [][2]string{{"tcp4", "127.0.0.1"}, {"tcp4", "0.0.0.0"}, {"tcp6", "[::1]"}, {"tcp6", "[::]"}} {
		occupant, err := net.Listen(on[0], fmt.Sprint(on[1], ":", free))
		if err != nil && on[0] == "tcp6" { // the machine may have no IPv6
			continue
		}
		rig.Check(t, err)
		defer occupant.Close()
		free++
	}
	rig.Equal(t, "the port", r.Must("offstage", run, "--port", "PORT", "--", "fixture", "env", "PORT"), fmt.Sprint(free))
}

func TestAHeldProcessKeepsItsLeaseAcrossARestart(t *testing.T) {
	r := newRig(t)
	r.Broker()
	holder := r.Start("fixture", "linger")
	grant, c := r.Lease(protocol.LeaseRequest{Desktop: new(false)})
	rig.Check(t, c.Hold(r.Context(), protocol.HoldRequest{Lease: grant.Lease, PID: holder.PID}))
	r.Must("offstage", "restart")
	rig.Equal(t, "the holds", r.AwaitLeases(1)[0].Holds, []int{holder.PID})
	holder.Kill()
	r.AwaitLeases(0)
}

func TestDoctorFindsNothingWrong(t *testing.T) {
	r := newRig(t)
	rig.Match(t, r.Must("offstage", "doctor"), `ok +broker +not running`)
	pid := r.Broker()
	rig.Match(t, r.Must("offstage", "doctor"), fmt.Sprintf(`ok +broker +pid %d `, pid))
}

func TestRunSaysWhatToDoIfTheBrokerIsStillTbbroker(t *testing.T) {
	r := newRig(t)
	listener, release, err := ipc.Claim(r.Context(), r.Pipe, r.Home)
	rig.Check(t, err)
	defer release()
	defer listener.Close()
	p := r.Start("offstage", run, "--", "fixture", "exit", 0)
	conn, err := listener.Accept()
	rig.Check(t, err)
	defer conn.Close()
	requests := bufio.NewReader(conn)
	for _, reply := range []string{
		`{"id":1,"ok":true,"protocol":1,"version":"1.0","pid":8,"client":12}`,
		`{"id":2,"ok":false,"error":"unknown-op","message":"unknown op"}`,
	} {
		_, err = requests.ReadString('\n')
		rig.Check(t, err)
		fmt.Fprintln(conn, reply)
	}
	rig.Match(t, p.Exits(125).Stderr, `version 1.0.*offstage stop`)
}
