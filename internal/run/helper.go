package run

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/offstage-dev/offstage/client"
	"github.com/offstage-dev/offstage/internal/system/proc"
	"github.com/offstage-dev/offstage/protocol"
)

// helperCheckInterval is the minimum time between two requests to the helper.
const helperCheckInterval = 100 * time.Millisecond

// helper is the local proxy process (see package remote) that renews a lease from a broker on another machine.
// If it is killed or frozen, the lease expires, and the command must not keep running.
type helper struct {
	id      proc.ID
	expires time.Time // when the lease expires; zero if the helper is too old to report that

	lost    chan struct{} // closed once the lease can no longer be kept
	failure error         // why lost was closed; read it only after watchHelper has returned
}

// askExpiry asks the helper when the lease will expire unless it is renewed, and stores the answer. It returns
// the helper's pid.
func (k *keeper) askExpiry(ctx context.Context) (pid int, err error) {
	var reply struct {
		LeftMS int64 `json:"left_ms"`
		PID    int   `json:"pid"`
	}
	asked := time.Now()
	if err = k.client.Call(ctx, "expiry", map[string]int64{"lease": k.grant.Lease}, &reply); err == nil {
		k.helper.expires = asked.Add(time.Duration(reply.LeftMS) * time.Millisecond)
	}
	return reply.PID, err
}

func (k *keeper) identifyHelper(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, releaseTimeout)
	defer cancel()
	pid, err := k.askExpiry(ctx)
	if errors.Is(err, protocol.Unsupported) {
		return nil
	} else if err != nil {
		return fmt.Errorf("the local offstaged that renews lease %d does not answer: %w", k.grant.Lease, err)
	}
	if p, err := proc.Open(pid); err == nil {
		k.helper.id = p.ID()
		_ = p.Close()
	}
	return nil
}

// watchHelper closes k.helper.lost if the helper exits, or fails to answer before the lease expires. A helper
// that is still working ends the command itself when it cannot renew the lease.
func (k *keeper) watchHelper(ctx context.Context) {
	for why := ""; ctx.Err() == nil; {
		var due <-chan time.Time
		if !k.helper.expires.IsZero() {
			due = time.After(max(time.Until(k.helper.expires)/2, helperCheckInterval))
		}
		select {
		case <-ctx.Done():
		case <-k.disconnected:
			why = "was killed"
		case <-due:
			// Allow at least a second, because the recorded expiry is out of date if this process was itself stopped.
			limited, cancel := context.WithTimeout(ctx, max(time.Until(k.helper.expires), time.Second))
			if _, err := k.askExpiry(limited); errors.Is(err, context.DeadlineExceeded) {
				why = fmt.Sprintf("(pid %d) stopped answering", k.helper.id.PID)
			}
			cancel()
		}
		if why != "" {
			k.helper.failure = fmt.Errorf("lease %d could not be kept: the local offstaged that renews it %s", k.grant.Lease, why)
			close(k.helper.lost)
			return
		}
	}
}

// replaceHelper kills a helper that has failed, and does its cleanup for it: it ends the lease and removes the
// lease's folder.
func (k *keeper) replaceHelper(ctx context.Context) {
	if p, err := proc.Reopen(k.helper.id); err == nil {
		if process, err := os.FindProcess(k.helper.id.PID); err == nil && !p.Exited() {
			_ = process.Kill()
		}
		_ = p.Close()
	}
	k.close()
	if files := k.grant.Env["OFFSTAGE_DIR"]; filepath.Base(files) == "files" { // the helper created it inside a temporary folder of its own
		_ = os.RemoveAll(filepath.Dir(files))
	}
	ctx, cancel := context.WithTimeout(ctx, releaseTimeout)
	defer cancel()
	if c, err := client.Connect(ctx, k.broker); err == nil {
		_ = c.Call(ctx, "end", protocol.EndRequest{Lease: k.grant.Lease}, nil) // if this fails, the TTL ends the lease
		_ = c.Close()
	}
}
