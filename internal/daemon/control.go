package daemon

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/offstage-dev/offstage/client"
	"github.com/offstage-dev/offstage/internal/cli/shutdown"
	"github.com/offstage-dev/offstage/internal/config"
	"github.com/offstage-dev/offstage/internal/shim"
	"github.com/offstage-dev/offstage/internal/store"
	"github.com/offstage-dev/offstage/internal/system/claim"
	"github.com/offstage-dev/offstage/internal/system/home"
	"github.com/offstage-dev/offstage/internal/system/ipc"
	"github.com/offstage-dev/offstage/internal/system/proc"
	"github.com/offstage-dev/offstage/internal/util/text"
	"github.com/offstage-dev/offstage/protocol"
)

// pipeTimeout is how long a new broker has to open its pipe.
const pipeTimeout = 10 * time.Second

func start(ctx context.Context, inv invocation) error {
	deadline := time.Now().Add(pipeTimeout)
	var ours *launched
	for {
		pid, err := brokerPID(ctx, inv.paths.Pipe)
		switch {
		case err == nil && ours != nil && pid == ours.process.Pid:
			repeatNotices(ctx, inv.paths)
			printTo(os.Stdout, fmt.Sprintf("%s: running at %s, pid %d\n", name, inv.paths.Pipe, pid))
			return nil
		case err == nil:
			ours.abandon()
			printTo(os.Stdout, fmt.Sprintf("%s: running at %s\n", name, inv.paths.Pipe))
			return nil
		case errors.Is(err, client.ErrNoAnswer):
			return err
		case !errors.Is(err, client.ErrNoBroker):
			return fmt.Errorf("the broker at %s does not answer: %w", inv.paths.Pipe, err)
		case ours.failure() != nil:
			return ours.failure()
		case time.Now().After(deadline):
			ours.abandon()
			return fmt.Errorf("no broker has opened %s within %s; see %s", inv.paths.Pipe, pipeTimeout, inv.paths.Log)
		case ours == nil || ours.hasEnded(): // our broker may have lost to another one, which has since exited
			if ours, err = launch(inv, ours == nil); err != nil {
				return err
			}
		}
		time.Sleep(2 * time.Millisecond)
	}
}

// brokerPID connects to the broker on a pipe, and returns its pid.
func brokerPID(ctx context.Context, pipe string) (int, error) {
	// By default Connect searches for a broker that has lost its socket. That is too slow to repeat in a
	// loop, and --serve does it anyway.
	ctx = claim.WithoutSearch(ctx)
	c, err := client.Connect(ctx, client.Options{Pipe: pipe, NoStart: true})
	if err != nil {
		return 0, err
	}
	defer c.Close()
	return c.Hello().PID, nil
}

// repeatNotices prints the new broker's problems as warnings if it has set a damaged database aside.
func repeatNotices(ctx context.Context, paths home.Paths) {
	entries, _ := os.ReadDir(paths.State)
	if !slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return strings.Contains(entry.Name(), store.DamagedInfix) }) {
		return
	}
	c, err := client.Connect(ctx, client.Options{Pipe: paths.Pipe, NoStart: true})
	if err != nil {
		return
	}
	defer c.Close()
	status, _ := c.Status(ctx)
	for _, problem := range status.Broker.Problems {
		printStderr("warning: " + problem)
	}
}

// launched is an "offstaged --serve" process that start has launched.
type launched struct {
	process *os.Process
	ended   chan struct{}
	// Read these fields only after ended is closed.
	output bytes.Buffer
	state  *os.ProcessState
}

func launch(inv invocation, warn bool) (*launched, error) {
	settings, given, err := inv.settings()
	if err != nil {
		return nil, err
	}
	if warn {
		for _, warning := range settings.Warnings() {
			printStderr("warning: " + warning)
		}
	}
	l := &launched{ended: make(chan struct{})}
	args := append(append([]string{os.Args[0], "--serve"}, inv.options...), "--pipe", inv.paths.Pipe)
	output, stderr, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer stderr.Close()
	proc.WithAttributes(given.Origin.Attributes, func() {
		l.process, err = proc.StartDaemon(args, inv.launchEnvironment(given.Origin), stderr)
	})
	if err != nil {
		_ = output.Close()
		return nil, fmt.Errorf("cannot start the broker: %w", err)
	}
	go func() {
		defer close(l.ended)
		defer output.Close()
		_, _ = l.output.ReadFrom(output)
		l.state, _ = l.process.Wait()
	}()
	return l, nil
}

func (l *launched) hasEnded() bool {
	select {
	case <-l.ended:
		return true
	default:
		return false
	}
}

// failure returns the reason why the process exited. It returns nil if the process is still running, or
// exited because another broker serves the pipe.
func (l *launched) failure() error {
	if l == nil || !l.hasEnded() || l.state.ExitCode() == exitTaken {
		return nil
	}
	for line := range strings.Lines(l.output.String()) {
		if cause := strings.TrimPrefix(strings.TrimSpace(line), name+": "); !strings.HasPrefix(cause, "warning: ") {
			return errors.New(cause)
		}
	}
	return fmt.Errorf("the broker ended as it started: %s", l.state)
}

// abandon kills a launched process that is not needed. Otherwise it might begin to serve after the other
// broker has been stopped.
func (l *launched) abandon() {
	if l != nil {
		_ = l.process.Kill()
		<-l.ended
	}
}

// printReply prints a reply without its id, as tbbroker does. If err is not nil, it returns the error to
// report instead.
func printReply(reply json.RawMessage, err error) error {
	if refusal, ok := errors.AsType[*protocol.Error](err); ok {
		return errors.New(refusal.Message)
	} else if errors.Is(err, client.ErrNoBroker) || errors.As(err, new(ipc.DialError)) {
		return pipeError{err}
	} else if err != nil {
		return err
	}
	printTo(os.Stdout, leadingID().ReplaceAllString(string(reply), "{")+"\n")
	return nil
}

var leadingID = text.Pattern(`^\{"id":\d+,`)

func status(ctx context.Context, inv invocation) error {
	var reply json.RawMessage
	c, err := client.Connect(ctx, client.Options{Pipe: inv.paths.Pipe, NoStart: true})
	if err == nil {
		defer c.Close()
		err = c.Call(ctx, "status", nil, &reply)
	}
	return printReply(reply, err)
}

func printPipe(_ context.Context, inv invocation) error {
	printTo(os.Stdout, inv.paths.Pipe+"\n")
	return nil
}

func stop(ctx context.Context, inv invocation) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	return printReply(shutdown.Stop(ctx, shutdown.Request{
		Broker: client.Options{Pipe: inv.paths.Pipe, Name: name + " stop", NoStart: !inv.force || !shim.AnyLeft(inv.paths), Exe: self},
		Force:  inv.force, Say: printStderr,
	}))
}

func restart(ctx context.Context, inv invocation) error {
	// A broker that has lost its socket has lost its settings file too. Dialing makes it restore both.
	if conn, err := claim.Dial(ctx, inv.paths); err == nil {
		_ = conn.Close()
	}
	// Check the settings first, so that an error is reported while the old broker is still running.
	_, given, err := inv.settings()
	if err != nil {
		return err
	}
	if err := inv.paths.Make(); err != nil {
		return err
	}
	// A running "offstage run" may restart the broker before we do, and that broker must get the same settings.
	if err := config.Remember(inv.paths, given); err != nil {
		return err
	}
	if err := requestRestart(ctx, inv.paths.Pipe); err != nil {
		return err
	}
	inv.options = append(inv.options, "--resume")
	return start(ctx, inv)
}

// requestRestart asks the broker on a pipe, if there is one, to exit and leave its leases to the next broker.
func requestRestart(ctx context.Context, pipe string) error {
	c, err := client.Connect(ctx, client.Options{Pipe: pipe, Name: name, NoStart: true})
	if err == nil {
		defer c.Close()
		err = c.Call(ctx, "restart", nil, nil)
	}
	if errors.Is(err, client.ErrNoBroker) || errors.Is(err, client.ErrLost) {
		return nil
	}
	return err
}
