package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/offstage-dev/offstage/internal/system/claim"
	"github.com/offstage-dev/offstage/internal/system/frozen"
	"github.com/offstage-dev/offstage/internal/system/home"
	"github.com/offstage-dev/offstage/internal/system/ipc"
	"github.com/offstage-dev/offstage/protocol"
)

// ErrNoBroker means that no broker is running, and Options.NoStart prevented Connect from starting one.
var ErrNoBroker = ipc.ErrAbsent

// startGrace is how long "offstaged start" may keep running after Connect's context has ended.
const startGrace = 3 * time.Second

// Options selects a broker. The zero value selects the user's default broker.
type Options struct {
	// Pipe is the broker's socket or pipe: a name or a full path. The default
	// follows OFFSTAGE_PIPE and OFFSTAGE_HOME.
	Pipe string
	// URL and Token select a broker on another machine instead. A remote broker lends only browsers. Their
	// leases are renewed automatically for as long as they are held.
	URL, Token string
	// Name labels the connection in status.
	Name string
	// NoStart makes Connect fail with ErrNoBroker rather than start a broker.
	NoStart bool
	// Exe is the path of the offstaged program to start. The default is the result of FindBroker.
	Exe string
	// Args are the flags to use if a broker has to be started. If Args is empty, a broker that replaces a
	// crashed or restarted one keeps the previous broker's settings.
	Args []string
	// Warnings receives the broker's startup warnings, if a broker has to be started.
	Warnings io.Writer
}

// Connect connects to the broker, starting it first if none is running. If ctx ends while a broker is being
// started, Connect waits up to three seconds for the start to finish. Once Connect has returned, ctx has no
// effect on the Client.
func Connect(ctx context.Context, options Options) (*Client, error) {
	if options.URL != "" {
		return connectRemote(ctx, options)
	}
	paths, err := home.Locate(options.Pipe)
	if err != nil {
		return nil, err
	}
	// The broker may be exiting just as we connect, so more than one start may be needed.
	for starts := 0; ; starts++ {
		c, err := dial(ctx, paths, options)
		if options.NoStart && errors.Is(err, ErrLost) {
			err = fmt.Errorf("%w at %s", ErrNoBroker, paths.Pipe)
		}
		if gone := errors.Is(err, ErrNoBroker) || errors.Is(err, ErrLost); !gone || options.NoStart || starts == 3 {
			return c, err
		}
		if err := start(ctx, paths.Pipe, options); err != nil {
			return nil, err
		}
	}
}

func dial(ctx context.Context, paths home.Paths, options Options) (*Client, error) {
	if !options.NoStart {
		ctx = claim.WithoutSearch(ctx) // "offstaged start" will find a broker that has lost its socket
	}
	pipe, name := paths.Pipe, options.Name
	dialing, cancel := context.WithTimeout(ctx, frozen.RunningTimeout)
	defer cancel()
	conn, err := claim.Dial(dialing, paths)
	if err != nil {
		return nil, err
	}
	pid, _ := ipc.PeerPID(conn)
	return handshake(ctx, conn, frozen.Broker{Where: pipe, PID: pid}, name)
}

func handshake(ctx context.Context, conn io.ReadWriteCloser, peer frozen.Broker, name string) (*Client, error) {
	c := newClient(conn, peer)
	err := c.Call(ctx, "hello", map[string]any{"client": name, "heartbeat": true}, &c.hello)
	if err == nil && c.hello.Protocol != protocol.Version {
		err = fmt.Errorf("the broker at %s speaks protocol %d, not %d", peer.Where, c.hello.Protocol, protocol.Version)
	}
	if err != nil {
		_ = c.Close()
		return nil, err
	}
	peer.OwnPID, peer.Quiet = c.hello.PID, !slices.Contains(c.hello.Features, "heartbeat")
	c.peer.Store(&peer)
	return c, nil
}

func (o Options) exe() (string, error) {
	if o.Exe != "" {
		return o.Exe, nil
	}
	return FindBroker()
}

func start(ctx context.Context, pipe string, options Options) error {
	exe, err := options.exe()
	if err != nil {
		return err
	}
	args := append([]string{"start", "--pipe", pipe}, options.Args...)
	if len(options.Args) == 0 {
		args = append(args, "--resume")
	}
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, exe, args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), home.AutostartVariable+"=1"), &stderr
	// Let the command finish. Killing it halfway could leave an extra broker behind, or on Windows a broker
	// that stays suspended forever.
	cmd.Cancel, cmd.WaitDelay = nil, startGrace
	if err := cmd.Run(); err != nil {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if cause, _, _ := strings.Cut(strings.TrimSpace(stderr.String()), "\n\n"); cause != "" {
			return fmt.Errorf("cannot start the broker: %s", strings.TrimPrefix(cause, "offstaged: "))
		}
		return fmt.Errorf("cannot start the broker: %w", err)
	}
	if options.Warnings != nil {
		_, _ = stderr.WriteTo(options.Warnings)
	}
	return nil
}

// FindBroker returns the offstaged beside this program, or else the one on PATH.
func FindBroker() (string, error) {
	if self, err := os.Executable(); err == nil {
		if exe, err := exec.LookPath(filepath.Join(filepath.Dir(self), "offstaged")); err == nil {
			return exe, nil
		}
	}
	exe, err := exec.LookPath("offstaged")
	if err != nil {
		return "", errors.New("offstaged is neither beside this program nor on PATH; install both binaries together")
	}
	return exe, nil
}
