// Package shutdown is the part of stop that offstage and offstaged share.
package shutdown

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/offstage-dev/offstage/client"
	"github.com/offstage-dev/offstage/internal/system/frozen"
	"github.com/offstage-dev/offstage/internal/system/proc"
)

// Request says which broker to stop, and how.
type Request struct {
	// Broker's Name must end in " stop", or a broker at its connection limit turns it away.
	Broker client.Options
	// Force also clears dirty desktops, and kills a broker that is frozen.
	Force bool
	// AwaitExit waits until the broker's process has gone.
	AwaitExit bool
	// Say prints a sentence for the user.
	Say func(string)
}

// Stop stops the broker, says what remains, and returns the broker's reply.
func Stop(ctx context.Context, r Request) (json.RawMessage, error) {
	if r.Force {
		r.Broker.NoStart = false // only a new broker can adopt and end what a killed broker, or an earlier stop, left running
	}
	reply, err := r.ask(ctx)
	if silent, ok := errors.AsType[*frozen.Error](err); ok && r.Force {
		pid, killErr := silent.Kill()
		if killErr != nil {
			return nil, killErr
		}
		r.Say(fmt.Sprintf("the broker (pid %d) did not answer, so it was killed", pid))
		reply, err = r.ask(ctx)
	}
	var stopped struct {
		Remaining []string `json:"remaining"`
	}
	_ = json.Unmarshal(reply, &stopped) // there is no reply after some errors
	for _, sentence := range stopped.Remaining {
		r.Say(sentence)
	}
	return reply, err
}

func (r Request) ask(ctx context.Context) (reply json.RawMessage, err error) {
	// Only a connection that starts nothing looks for a frozen broker that has lost its socket.
	existing := r.Broker
	existing.NoStart = true
	c, err := client.Connect(ctx, existing)
	if errors.Is(err, client.ErrNoBroker) && !r.Broker.NoStart {
		c, err = client.Connect(ctx, r.Broker)
	}
	if err != nil {
		return nil, err
	}
	defer c.Close()
	var broker *proc.Process
	if c.Hello().Client == os.Getpid() { // otherwise the broker is in another pid namespace, such as a container's
		if broker, _ = proc.Open(c.Hello().PID); broker != nil {
			defer broker.Close()
		}
	}
	err = c.Call(ctx, "stop", struct {
		Force bool `json:"force,omitempty"`
	}{r.Force}, &reply)
	if err != nil || !r.AwaitExit {
		return reply, err
	}
	return reply, r.awaitExit(c, broker)
}

// awaitExit waits for the connection to close, and then for the process if there is one.
func (r Request) awaitExit(c *client.Client, process *proc.Process) error {
	broker, gone := frozen.Broker{Where: r.Broker.Pipe, OwnPID: c.Hello().PID}, make(chan struct{})
	if process != nil {
		broker.PID = process.ID().PID
	}
	go func() {
		defer close(gone)
		if <-c.Lost(); process != nil {
			_ = process.Wait() // Wait fails only after the caller has given up
		}
	}()
	for silence := time.Second; ; silence += time.Second {
		select {
		case <-gone:
			return nil
		case <-time.After(time.Second):
		}
		if err := broker.Check(silence); err != nil && (process == nil || !process.Exited()) {
			return err
		}
	}
}
