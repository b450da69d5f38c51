package rig

import (
	"fmt"
	"math/rand/v2"
	"net"
	"testing"

	"github.com/offstage-dev/offstage/internal/system/port"
)

// Each rig gets one block of ports. The blocks lie below the broker's default range and below every system's ephemeral
// range.
const (
	firstBlock = 10000
	blockSize  = 200
	blocks     = 85
)

// Ports returns the rig's port range in the format of --ports.
func (r *Rig) Ports() string { return fmt.Sprintf("%d-%d", r.FirstPort, r.LastPort) }

// claimPorts reserves a block of ports by listening on its first port. The listener is a lock that all test processes
// can see, and that is released if this process exits.
func claimPorts(t testing.TB) (first, last int) {
	t.Helper()
	Await(t, "a free block of ports", func() bool {
		head := firstBlock + blockSize*rand.IntN(blocks)
		lock, err := net.Listen("tcp4", fmt.Sprint("127.0.0.1:", head))
		if err != nil {
			return false
		}
		first, last = head+1, head+blockSize-1
		for number := first; number <= last; number++ {
			if free, _ := port.Free(number); !free { // for example, it is in TIME_WAIT after an earlier test
				_ = lock.Close()
				return false
			}
		}
		t.Cleanup(func() { _ = lock.Close() })
		return true
	})
	return first, last
}
