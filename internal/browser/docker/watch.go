package docker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/offstage-dev/offstage/internal/browser"
	"github.com/offstage-dev/offstage/internal/browser/image"
)

// watch tells the broker when a container has ended.
func (a *Allocator) watch(s browser.Surface) {
	a.watchers.Go(func() {
		if cause := a.awaitEnd(a.open, s); a.open.Err() == nil {
			a.host.Died(s.ID, cause)
		}
	})
}

// awaitEnd blocks until the container has exited, been removed or been restarted, and returns the reason. It keeps
// waiting while the engine is unreachable, because containers can outlive the engine.
func (a *Allocator) awaitEnd(ctx context.Context, s browser.Surface) error {
	for ctx.Err() == nil {
		c, err := a.inspect(ctx, s.Ref)
		switch {
		case errdefs.IsNotFound(err):
			return errors.New("its container was removed")
		case err != nil:
		case !c.State.Running && c.State.OOMKilled:
			return errors.New("its container ran out of memory (--docker-memory)")
		case !c.State.Running:
			return fmt.Errorf("its container exited with status %d", c.State.ExitCode)
		case a.endpoint(c) != s.Endpoint:
			return errors.New("its container was restarted")
		default:
			err = a.awaitExit(ctx, s.Ref)
		}
		if err != nil && !errdefs.IsNotFound(err) {
			image.Pause(ctx, 250*time.Millisecond)
		}
	}
	return context.Cause(ctx)
}

func (a *Allocator) awaitExit(ctx context.Context, ref string) error {
	wait := a.engine.ContainerWait(ctx, ref, client.ContainerWaitOptions{Condition: container.WaitConditionNotRunning})
	select {
	case <-wait.Result:
		return nil
	case err := <-wait.Error:
		return err
	}
}

// explain appends the end of a container's log to cause.
func (a *Allocator) explain(ctx context.Context, ref string, cause error) error {
	logs, err := a.engine.ContainerLogs(ctx, ref, client.ContainerLogsOptions{ShowStdout: true, ShowStderr: true, Tail: "20"})
	if err != nil {
		return cause
	}
	defer logs.Close()
	var output strings.Builder
	if _, _ = stdcopy.StdCopy(&output, &output, io.LimitReader(logs, 1<<20)); output.Len() == 0 {
		return cause
	}
	return fmt.Errorf("%w: %s", cause, image.OutputTail(output.String()))
}
