package conformance

import (
	"net"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
)

func TestASocketThatWillNotOpenIsNoBroker(t *testing.T) {
	r := newRig(t)
	socket, err := net.ListenPacket("unixgram", r.Pipe)
	rig.Check(t, err)
	defer socket.Close()
	for _, command := range []string{"status", "stop"} {
		rig.Match(t, r.Exits(4, "offstaged", command).Stderr, `wrong type for socket`)
	}
	r.Exits(1, "offstaged", "start")
}
