//go:build linux

package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

func TestABrokerOutOfDescriptorsKeepsItsLeasesAndSaysSo(t *testing.T) {
	r := newRig(t)
	broker := r.Broker()
	n, old := startTenant(t, r, "--no-desktop"), r.Client()
	rig.Await(t, "passing connections to close", func() bool {
		s, err := old.Status(r.Context())
		return err == nil && len(s.Connections) == 2
	})
	open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", broker))
	rig.Check(t, err)
	var limit unix.Rlimit
	rig.Check(t, unix.Prlimit(broker, unix.RLIMIT_NOFILE, nil, &limit))
	limit.Cur = uint64(len(open) + 8)
	rig.Check(t, unix.Prlimit(broker, unix.RLIMIT_NOFILE, &limit, nil))

	var crowd []*rig.Conn
	for reply := ""; !strings.Contains(reply, "out of file descriptors"); reply = crowd[len(crowd)-1].Receive() {
		if len(crowd) > 50 {
			t.Fatalf("no client was told; the last got %s", reply)
		}
		crowd = append(crowd, r.Dial())
		_, _ = fmt.Fprintln(crowd[len(crowd)-1], `{"op":"hello"}`) // the broker may already have refused the last connection
	}
	rig.Match(t, r.Exits(125, "offstage", "run", "--no-desktop", "--", "true").Stderr, `out of file descriptors.*ulimit -n`)
	s, err := old.Status(r.Context())
	rig.Check(t, err)
	rig.Equal(t, "the leases", len(s.Leases), 1)
	rig.Match(t, strings.Join(s.Broker.Problems, "\n"), `file descriptors`)
	_, err = old.Lease(r.Context(), protocol.LeaseRequest{})
	rig.Match(t, fmt.Sprint(err), `too many open files`)

	for _, c := range crowd {
		_ = c.Close()
	}
	rig.Await(t, "a run to work again", func() bool { return r.Run("offstage", "run", "--no-desktop", "--port", "P", "--", "true").Code == 0 })
	rig.Equal(t, "the broker", r.Status().Broker.PID, broker)
	n.finish()
}

func TestABrokerOutOfDiskKeepsItsLeasesAndSaysSo(t *testing.T) {
	r := newRig(t)
	// The broker's home is a small disk that only it sees, and its socket is outside.
	r.Pipe = filepath.Join(r.Dir, "socket")
	r.Setenv("OFFSTAGE_PIPE", r.Pipe)
	r.Must("unshare", unshare(t, r, "--mount"), "sh", "-ec", `mount -t tmpfs -o size=2m,mode=700 tmpfs $OFFSTAGE_HOME; offstaged start`)
	broker := r.Status().Broker.PID
	stays, leaves := startTenant(t, r, "--no-desktop"), startTenant(t, r, "--no-desktop")

	filler := fmt.Sprintf("/proc/%d/root%s/filler", broker, r.Home)
	if err := os.WriteFile(filler, make([]byte, 4<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("the disk did not fill: %v", err)
	}
	var refused rig.Result
	rig.Await(t, "the database to need more room, and ps to say so", func() bool {
		refused = r.Run("offstage", "run", "--no-desktop", "--", "echo", "ran")
		return refused.Code != 0 && strings.Contains(r.Must("offstage", "ps"), "disk full")
	})
	rig.Equal(t, "the status and output", []any{refused.Code, refused.Stdout}, []any{125, ""})
	rig.Match(t, refused.Stderr, `disk.* full|no space left`)
	leaves.finish()
	rig.Equal(t, "the lease that is left", r.AwaitLeases(1)[0].Lease, stays.lease)

	rig.Check(t, os.Remove(filler))
	rig.Equal(t, "the next slot", startTenant(t, r, "--no-desktop").slot, 2)
	r.AwaitStatus("the problem to clear", func(s protocol.Status) bool { return len(s.Broker.Problems) == 0 && s.Broker.PID == broker })
	stays.finish()
}
