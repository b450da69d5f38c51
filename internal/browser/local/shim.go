package local

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/offstage-dev/offstage/internal/browser"
	"github.com/offstage-dev/offstage/internal/browser/chromium"
	"github.com/offstage-dev/offstage/internal/browser/devtools"
	"github.com/offstage-dev/offstage/internal/proc"
	"github.com/offstage-dev/offstage/internal/shim"
	"github.com/offstage-dev/offstage/internal/shim/control"
)

const (
	role = "browser"
	// closePatience is how long a browser has to write out its profile. One with nothing to keep has less.
	closePatience, throwawayPatience = 15 * time.Second, 2 * time.Second
	// portPatience is how long after answering on its pipe a browser has to name its port.
	portPatience = 10 * time.Second
)

// Roles are the shims that the allocator needs.
var Roles = shim.Roles{role: shimMain}

// Order says which browser a shim is to start.
type Order struct {
	Surface browser.Surface
	Path    string
	Args    []string
	Env     map[string]string
	Desktop string
	Data    string
	Scratch string
	// Linger is how long it runs on with neither a broker nor a holder.
	Linger time.Duration
}

// Description is what a shim tells the broker that adopts it.
type Description struct {
	Surface browser.Surface
	Desktop string
}

// Browser is the service that the shim offers its broker. The shim holds the
// browser's CDP pipe, so if it is killed the browser closes, and gracefully.
type Browser struct {
	tree   *proc.Tree
	ending control.Ending

	mu      sync.Mutex
	order   Order
	process *proc.Child
	pipe    *devtools.Conn
}

func shimMain(args []string) int {
	tree, err := proc.NewTree()
	if err != nil || len(args) != 1 {
		return 1
	}
	b := &Browser{tree: tree, ending: control.NewEnding()}
	server, err := control.Serve(args[0], "Browser1", b)
	if err != nil {
		return 1
	}
	cause := b.ending.Await(server.Abandoned(b.linger))
	b.mu.Lock() // for good: nothing more is to start
	b.close()
	server.Exit(cause)
	return 0
}

func (b *Browser) linger(ctx context.Context) {
	b.mu.Lock()
	linger := b.order.Linger
	b.mu.Unlock()
	control.Pause(ctx, max(linger, throwawayLinger))
}

func (b *Browser) close() {
	if b.process != nil {
		patience := closePatience
		if s := b.order.Surface; s.Profile == "" || s.Endpoint == "" {
			patience = throwawayPatience
		}
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		go func() { _ = b.pipe.Quit(ctx) }()
		select {
		case <-b.process.Done():
		case <-ctx.Done():
		}
	}
	b.tree.End(proc.Grace, nil)
	if b.order.Scratch != "" {
		_ = scratch(b.order.Scratch).clear(context.Background())
	}
}

// Stop has the shim close its browser and exit.
func (b *Browser) Stop(control.None, *control.None) error {
	b.ending.Begin(errors.New("it was stopped"))
	return nil
}

// Describe says which browser this is.
func (b *Browser) Describe(_ control.None, d *Description) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	*d = Description{Surface: b.order.Surface, Desktop: b.order.Desktop}
	return nil
}

// Start starts the browser, and returns once it has a tab and a port.
func (b *Browser) Start(order Order, handle *browser.Handle) error {
	portFile := filepath.Join(order.Data, "DevToolsActivePort")
	_ = os.Remove(portFile) // every browser leaves its own behind
	process, output, pipe, err := b.launch(order)
	if err != nil {
		return fmt.Errorf("cannot start the browser: %w", err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	go func() { process.Wait(); cancel() }()

	if _, err = pipe.NewTab(ctx); errors.Is(err, devtools.ErrClosed) || ctx.Err() != nil {
		return whyNotStarted(order.Path, process.Wait(), output)
	} else if err != nil {
		return err
	}
	port, err := awaitPort(ctx, portFile)
	if err != nil && chromium.IsSnap(order.Path) {
		return errors.New("the browser did not start: " + chromium.SnapAdvice)
	} else if err != nil {
		return err
	}
	handle.Endpoint = "http://127.0.0.1:" + port
	b.mu.Lock()
	defer b.mu.Unlock()
	b.order.Surface.Handle = *handle
	go func() { b.ending.Begin(fmt.Errorf("the browser exited with status %d", process.Wait())) }()
	return nil
}

func (b *Browser) launch(order Order) (_ *proc.Child, output *proc.Output, _ *devtools.Conn, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.order = order
	// A folder of its own, to take away whatever it leaves; and a short one, as its sockets go there.
	var t traces
	if t.Temp, err = os.MkdirTemp(tempRoot(), "offstage-"); err != nil {
		return nil, nil, nil, err
	}
	if err := scratch(order.Scratch).record(t); err != nil {
		return nil, nil, nil, errors.Join(err, os.Remove(t.Temp))
	}
	c := proc.Command{
		Path: order.Path, Desktop: order.Desktop, Env: proc.Environ(order.Env, tempVariables(t.Temp)),
		Args: append(append([]string{order.Path}, order.Args...), "--user-data-dir="+order.Data, "--remote-debugging-port=0", "--remote-debugging-pipe"),
	}
	if b.process, output, b.pipe, err = startWithPipe(b.tree, c); err != nil {
		return nil, nil, nil, err
	}
	if p, err := proc.Open(b.process.PID); err == nil {
		t.Process = p.ID()
		_ = errors.Join(p.Close(), scratch(order.Scratch).record(t))
	}
	return b.process, output, b.pipe, nil
}

func awaitPort(ctx context.Context, file string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, portPatience)
	defer cancel()
	for ; ctx.Err() == nil; control.Pause(ctx, 5*time.Millisecond) {
		text, _ := os.ReadFile(file)
		if port, _, whole := strings.Cut(string(text), "\n"); whole {
			return strings.TrimSpace(port), nil
		}
	}
	return "", errors.New("the browser opened no debugging port; does a policy (RemoteDebuggingAllowed) forbid that?")
}

func whyNotStarted(path string, status int, output *proc.Output) error {
	switch said := output.Text(); {
	case strings.Contains(said, "No usable sandbox"), strings.Contains(said, "SUID sandbox helper"), strings.Contains(said, "Failed to move to new namespace"):
		return errors.New("the browser did not start: " + chromium.SandboxAdvice)
	case chromium.IsSnap(path), strings.Contains(said, " snap"):
		return output.Explain("the browser did not start: " + chromium.SnapAdvice + ". It said")
	}
	return output.Explain(fmt.Sprintf("the browser (%s) exited with status %d as it started", path, status))
}
