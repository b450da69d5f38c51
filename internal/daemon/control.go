package daemon

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/offstage-dev/offstage/client"
	"github.com/offstage-dev/offstage/internal/config"
	"github.com/offstage-dev/offstage/internal/ipc"
	"github.com/offstage-dev/offstage/internal/proc"
	"github.com/offstage-dev/offstage/internal/text"
	"github.com/offstage-dev/offstage/protocol"
)

const (
	// pipePatience is how long a new broker has to open its pipe.
	pipePatience = 10 * time.Second
	// replyPatience is how long a broker has to answer, which may be after a start or a stop.
	replyPatience = time.Minute
)

func start(ctx context.Context, inv invocation) error {
	ctx, cancel := context.WithTimeout(ctx, replyPatience)
	defer cancel()
	deadline := time.Now().Add(pipePatience)
	var ours *launched
	for {
		pid, err := greet(ctx, inv.paths.Pipe)
		switch {
		case err == nil && ours != nil && pid == ours.process.Pid:
			say(os.Stdout, fmt.Sprintf("%s: running at %s, pid %d\n", name, inv.paths.Pipe, pid))
			return nil
		case err == nil:
			ours.abandon()
			say(os.Stdout, fmt.Sprintf("%s: running at %s\n", name, inv.paths.Pipe))
			return nil
		case !errors.Is(err, client.ErrNoBroker):
			return fmt.Errorf("the broker at %s does not answer: %w", inv.paths.Pipe, err)
		case ours.failure() != nil:
			return ours.failure()
		case time.Now().After(deadline):
			ours.abandon()
			return fmt.Errorf("no broker has opened %s within %s; see %s", inv.paths.Pipe, pipePatience, inv.paths.Log)
		case ours == nil || ours.hasEnded(): // it lost to a rival, which has gone since
			if ours, err = launch(inv, ours == nil); err != nil {
				return err
			}
		}
		time.Sleep(2 * time.Millisecond)
	}
}

// greet returns the pid of the broker on a pipe.
func greet(ctx context.Context, pipe string) (int, error) {
	c, err := client.Connect(ctx, client.Options{Pipe: pipe, NoStart: true})
	if err != nil {
		return 0, err
	}
	defer c.Close()
	return c.Hello().PID, nil
}

// launched is a --serve that start has started.
type launched struct {
	process *os.Process
	ended   chan struct{}
	// Read these only once it has ended.
	said  bytes.Buffer
	state *os.ProcessState
}

func launch(inv invocation, warn bool) (*launched, error) {
	settings, _, err := inv.settings()
	if err != nil {
		return nil, err
	}
	if warn {
		for _, warning := range settings.Warnings() {
			complain("warning: " + warning)
		}
	}
	l := &launched{ended: make(chan struct{})}
	args := append(append([]string{os.Args[0], "--serve"}, inv.options...), "--pipe", inv.paths.Pipe)
	said, stderr, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer stderr.Close()
	if l.process, err = proc.StartDaemon(args, append(os.Environ(), inv.secrets...), stderr); err != nil {
		_ = said.Close()
		return nil, fmt.Errorf("cannot start the broker: %w", err)
	}
	go func() {
		defer close(l.ended)
		defer said.Close()
		_, _ = l.said.ReadFrom(said)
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

// failure says why it has ended, unless that is because another broker won.
func (l *launched) failure() error {
	if l == nil || !l.hasEnded() || l.state.ExitCode() == exitTaken {
		return nil
	}
	for line := range strings.Lines(l.said.String()) {
		if cause := strings.TrimPrefix(strings.TrimSpace(line), name+": "); !strings.HasPrefix(cause, "warning: ") {
			return errors.New(cause)
		}
	}
	return fmt.Errorf("the broker ended as it started: %s", l.state)
}

// abandon ends one that is not needed, or it might yet serve after its rival has been stopped.
func (l *launched) abandon() {
	if l != nil {
		_ = l.process.Kill()
		<-l.ended
	}
}

// exchange sends one op with no id, and returns the reply's line.
func exchange(ctx context.Context, pipe, op string) (string, error) {
	conn, err := ipc.Dial(ctx, pipe)
	if err != nil {
		return "", unopened{err}
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(replyPatience))
	_, _ = fmt.Fprintf(conn, "{\"op\":%q}\n", op) // if this fails, so does the read
	line, err := bufio.NewReader(conn).ReadString('\n')
	if err != nil {
		return "", fmt.Errorf("the broker at %s did not answer: %w", pipe, err)
	}
	if !strings.HasPrefix(line, `{"ok":true`) {
		refusal := protocol.Error{Message: strings.TrimSpace(line)}
		_ = json.Unmarshal([]byte(line), &refusal)
		return "", errors.New(text.Safe(refusal.Message))
	}
	return line, nil
}

func status(ctx context.Context, inv invocation) error {
	line, err := exchange(ctx, inv.paths.Pipe, "status")
	say(os.Stdout, line)
	return err
}

func printPipe(_ context.Context, inv invocation) error {
	say(os.Stdout, inv.paths.Pipe+"\n")
	return nil
}

func stop(ctx context.Context, inv invocation) error {
	line, err := exchange(ctx, inv.paths.Pipe, "stop")
	say(os.Stdout, line)
	return err
}

func restart(ctx context.Context, inv invocation) error {
	// A mistake must come out while the old broker is still there.
	_, given, err := inv.settings()
	if err != nil {
		return err
	}
	if err := inv.paths.Make(); err != nil {
		return err
	}
	// A live run may bring the broker back before we do, and it must get the same settings.
	if err := config.Remember(inv.paths, given); err != nil {
		return err
	}
	if err := dismiss(ctx, inv.paths.Pipe); err != nil {
		return err
	}
	inv.options = append(inv.options, "--resume")
	return start(ctx, inv)
}

// dismiss has the broker on a pipe, if there is one, leave everything to the next.
func dismiss(ctx context.Context, pipe string) error {
	ctx, cancel := context.WithTimeout(ctx, replyPatience)
	defer cancel()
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
