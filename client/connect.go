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
	"strings"
	"time"

	"github.com/offstage-dev/offstage/internal/home"
	"github.com/offstage-dev/offstage/internal/ipc"
	"github.com/offstage-dev/offstage/protocol"
)

// ErrNoBroker means that no broker runs, and Options.NoStart forbade starting one.
var ErrNoBroker = ipc.ErrAbsent

// startGrace is how long a start that is under way has to finish, once nobody wants it.
const startGrace = 3 * time.Second

// Options say which broker to use. The zero value is the user's own.
type Options struct {
	// Pipe is the broker's socket or pipe: a name or a full path. The default
	// follows OFFSTAGE_PIPE and OFFSTAGE_HOME.
	Pipe string
	// URL and Token name a broker on another machine instead. That lends only
	// browsers, whose leases are renewed for as long as they are kept.
	URL, Token string
	// Name labels the connection in status.
	Name string
	// NoStart makes Connect fail with ErrNoBroker rather than start a broker.
	NoStart bool
	// Exe is the offstaged to start. The default is FindBroker's.
	Exe string
	// Args are flags for a broker that has to be started. Without any, one that
	// replaces a crashed or restarted broker keeps that broker's settings.
	Args []string
	// Warnings receives what a broker that has to be started warns about.
	Warnings io.Writer
}

// Connect connects to the broker, starting it first if none runs. A start gets
// three seconds to finish after ctx ends. Once Connect has returned, ctx no longer matters to the Client.
func Connect(ctx context.Context, options Options) (*Client, error) {
	if options.URL != "" {
		return connectRemote(ctx, options)
	}
	paths, err := home.Locate(options.Pipe)
	if err != nil {
		return nil, err
	}
	// A broker can be on its way out as we reach it, so one start may not do.
	for starts := 0; ; starts++ {
		c, err := dial(ctx, paths.Pipe, options.Name)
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

func dial(ctx context.Context, pipe, name string) (*Client, error) {
	conn, err := ipc.Dial(ctx, pipe)
	if err != nil {
		return nil, err
	}
	return greet(ctx, conn, pipe, name)
}

func greet(ctx context.Context, conn io.ReadWriteCloser, where, name string) (*Client, error) {
	c := newClient(conn)
	err := c.Call(ctx, "hello", map[string]string{"client": name}, &c.hello)
	if err == nil && c.hello.Protocol != protocol.Version {
		err = fmt.Errorf("the broker at %s speaks protocol %d, not %d", where, c.hello.Protocol, protocol.Version)
	}
	if err != nil {
		_ = c.Close()
		return nil, err
	}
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
	var said bytes.Buffer
	cmd := exec.CommandContext(ctx, exe, args...)
	cmd.Stderr = &said
	// Killed halfway, it could leave a spare broker, or on Windows one that is suspended for good.
	cmd.Cancel, cmd.WaitDelay = nil, startGrace
	if err := cmd.Run(); err != nil {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if cause, _, _ := strings.Cut(strings.TrimSpace(said.String()), "\n\n"); cause != "" {
			return fmt.Errorf("cannot start the broker: %s", strings.TrimPrefix(cause, "offstaged: "))
		}
		return fmt.Errorf("cannot start the broker: %w", err)
	}
	if options.Warnings != nil {
		_, _ = said.WriteTo(options.Warnings)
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
