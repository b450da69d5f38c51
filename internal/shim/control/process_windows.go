package control

import (
	"context"
	"net"

	"github.com/offstage-dev/offstage/internal/system/ipc"
	"github.com/offstage-dev/offstage/internal/system/proc"
)

// processOf returns the process that serves a shim's pipe.
func processOf(_ string, conn net.Conn) (proc.ID, error) {
	pid, err := ipc.PeerPID(conn)
	if err != nil {
		return proc.ID{}, err
	}
	p, err := proc.Open(pid)
	if err != nil {
		return proc.ID{}, ErrGone
	}
	return p.ID(), p.Close()
}

// Windows has no stop signal, so a suspended shim is found only by a timeout.

func frozen(int) error { return nil }

func continueFamily(proc.ID) {}

func continueOrphans(int) {}

// killTree kills only the shim. Its browser then loses its pipe and closes, and the allocator waits for that.
func killTree(_ context.Context, id proc.ID) {
	if p, err := proc.Reopen(id); err == nil {
		_ = p.Kill()
		_ = p.Close()
	}
}
