package rig

import (
	"fmt"
	"math/rand/v2"
	"net"
	"testing"

	"github.com/offstage-dev/offstage/internal/port"
)

// The blocks lie below the broker's default range and every system's ephemeral one.
const (
	firstBlock = 10000
	blockSize  = 200
	blocks     = 85
)

// Ports spells the rig's range as --ports takes it.
func (r *Rig) Ports() string { return fmt.Sprintf("%d-%d", r.FirstPort, r.LastPort) }

// claimPorts takes a block by listening on the port that heads it: a lock that
// every test process sees, and that goes when this one does.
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
			if free, _ := port.Free(number); !free { // as in TIME_WAIT after an earlier test
				_ = lock.Close()
				return false
			}
		}
		t.Cleanup(func() { _ = lock.Close() })
		return true
	})
	return first, last
}
