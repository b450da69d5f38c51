package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/offstage-dev/offstage/internal/desktop/drive"
	"github.com/offstage-dev/offstage/internal/system/proc"
)

const (
	// windowWait is how long launch waits for a window by default.
	windowWait = 20 * time.Second
	// maxLogBytes is how much of the log a model is given at once.
	maxLogBytes = 40_000
)

type launchArgs struct {
	Command     string            `json:"command" jsonschema:"The program's name or path, without arguments. No shell is involved."`
	Args        []string          `json:"args,omitempty" jsonschema:"The program's arguments."`
	Cwd         string            `json:"cwd,omitempty" jsonschema:"The folder to start in. The default is this server's."`
	Env         map[string]string `json:"env,omitempty" jsonschema:"Environment variables to add."`
	WaitSeconds *float64          `json:"wait_seconds,omitempty" jsonschema:"How long to wait for a new window (default 20). Give 0 for a program that opens none."`
	acting
}

type logsArgs struct {
	Lines int `json:"lines,omitempty" jsonschema:"How many of the last lines to return (default 100)."`
}

func (s *server) addProgramTools(to *sdk.Server) {
	addTool(to, sdk.Tool{
		Name: "launch",
		Description: "Start a program on the private desktop, wait for its window, and return a screenshot. It runs as the user, with the " +
			"user's files, until it exits or this server does. Its output goes to logs. For a shell command, use command sh with args -c and the line.",
	}, s.launch)
	addTool(to, sdk.Tool{
		Name:        "logs",
		Description: "Read the latest output and errors of the programs that launch started. Look here when a window is missing or a program misbehaves.",
		Annotations: &sdk.ToolAnnotations{ReadOnlyHint: true},
	}, s.logs)
}

func (s *server) launch(ctx context.Context, _ *sdk.CallToolRequest, args launchArgs) (reply, error) {
	if args.Command == "" {
		return nil, errors.New("command is empty. Give a program's name or path")
	}
	if info, err := os.Stat(cmp.Or(args.Cwd, ".")); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("cwd %.200q is not a folder. Give one that exists, or leave cwd out", args.Cwd)
	}
	return s.desk.use(ctx, func(at seat) (reply, error) {
		wait := seconds(*cmp.Or(args.WaitSeconds, new(windowWait.Seconds())), maxWait)
		d, err := drive.Of(at.Grant, drive.Windows)
		if err != nil || wait == 0 {
			if _, err := s.start(ctx, at, args); err != nil {
				return nil, err
			}
			return at.show(ctx, args.acting, sayf("It has started. It may not have drawn its window yet.")), nil
		}
		before, err := d.Windows(ctx)
		if err != nil {
			return nil, err
		}
		running, err := s.start(ctx, at, args)
		if err != nil {
			return nil, err
		}
		outcome, err := awaitWindow(ctx, at, d, before, running, wait)
		if err != nil {
			return nil, err
		}
		return at.show(ctx, args.acting, outcome), nil
	})
}

// start starts a program in the lease. It returns a function that reports whether any of its processes are left.
func (s *server) start(ctx context.Context, at seat, args launchArgs) (running func() bool, err error) {
	before, err := at.holds(ctx)
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, s.Offstage, slices.Concat(
		[]string{"exec", "--pipe", s.Broker.Pipe, "--detach", fmt.Sprint(at.Lease), "--", args.Command}, args.Args)...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = args.Cwd, proc.Environ(args.Env), windowless()
	if output, err := cmd.CombinedOutput(); err != nil {
		cause := cmp.Or(strings.TrimPrefix(strings.TrimSpace(string(output)), "offstage: "), err.Error())
		if strings.Contains(args.Command, " ") {
			cause += ". If that is a whole command line, put only the program in command, and the rest in args"
		}
		return nil, fmt.Errorf("the program did not start: %s", cause)
	}
	// The new holder of the lease is the program's shim, which exits after the last of its processes.
	return func() bool {
		now, err := at.holds(ctx)
		return err != nil || slices.ContainsFunc(now, func(pid int) bool { return !slices.Contains(before, pid) })
	}, nil
}

// holds returns the processes that hold the lease.
func (s seat) holds(ctx context.Context) ([]int, error) {
	status, err := s.client.Status(ctx)
	for _, lease := range status.Leases {
		if lease.Lease == s.Lease {
			return lease.Holds, nil
		}
	}
	return nil, err
}

// awaitWindow waits until there is a window that was not there before, or the program has exited, and says which.
func awaitWindow(ctx context.Context, at seat, d drive.Desktop, before []drive.Window, running func() bool, limit time.Duration) (reply, error) {
	onlyNew := func(all []drive.Window) []drive.Window {
		return slices.DeleteFunc(all, func(w drive.Window) bool {
			return slices.ContainsFunc(before, func(old drive.Window) bool { return old.ID == w.ID && old.PID == w.PID })
		})
	}
	for deadline := time.Now().Add(limit); ; {
		// Ask before looking, so that a program that hands over to a running copy of itself has time to show a window.
		alive := running()
		opened, err := drive.AwaitWindows(ctx, d, min(300*time.Millisecond, time.Until(deadline)), onlyNew)
		switch {
		case err != nil:
			return nil, err
		case len(opened) > 0:
			list, err := describe(ctx, d, opened)
			return sayf("It has started. New windows: %s", list), err
		case !alive:
			return sayf("The program exited without opening a window. The log ends with:\n%s", tail(at.Log, 20)), nil
		case time.Now().After(deadline):
			return sayf("The program is running, but opened no window in %s. Call windows with wait_seconds to wait longer. "+
				"The log ends with:\n%s", limit, tail(at.Log, 20)), nil
		}
	}
}

// logs takes no desktop, and still works after the lease has ended, when the log is most likely to be wanted.
func (s *server) logs(_ context.Context, _ *sdk.CallToolRequest, args logsArgs) (reply, error) {
	grant := s.desk.grant.Load()
	if grant == nil {
		return sayf("There is no output, because nothing has been launched."), nil
	}
	return sayf("%s", tail(grant.Log, cmp.Or(max(args.Lines, 0), 100))), nil
}

// tail returns the last lines of a lease's log, whose older part is in a second file.
func tail(path string, count int) string {
	output := lastBytes(path, maxLogBytes)
	output = lastBytes(path+".old", maxLogBytes-len(output)) + output
	if output == "" {
		return "(no output)"
	}
	lines := slices.Collect(strings.Lines(output))
	return strings.ToValidUTF8(strings.Join(lines[max(0, len(lines)-count):], ""), "\ufffd")
}

func lastBytes(path string, count int) string {
	file, err := os.Open(path)
	if err != nil { // it is created by the first output
		return ""
	}
	defer file.Close()
	_, _ = file.Seek(-int64(count), io.SeekEnd) // this fails, and stays at the start, if the file is shorter
	content, _ := io.ReadAll(io.LimitReader(file, int64(count)))
	return string(content)
}
