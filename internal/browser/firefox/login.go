package firefox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/offstage-dev/offstage/internal/browser/spec"
	"github.com/offstage-dev/offstage/internal/shim/control"
	"github.com/offstage-dev/offstage/internal/system/proc"
)

// loginQuitTimeout is how long a Firefox has to save its profile when its login is interrupted.
const loginQuitTimeout = 14 * time.Second

// LoginMain is the main function of the shim that opens a profile for a person to log in. Its arguments are Firefox's
// path and the profile's folder, which may be followed by "--" and a URL.
//
// A login needs a shim because only the agent can keep session cookies, and because every signal ends Firefox before
// it has saved its storage.
func LoginMain(args []string) int {
	if len(args) < 2 {
		return 1
	}
	page := "about:blank"
	if len(args) == 4 && args[3] != "" {
		page = args[3]
	}
	if err := logIn(args[0], args[1], page); err != nil {
		fmt.Fprintln(os.Stderr, "offstage:", err)
		return 1
	}
	return 0
}

func logIn(path, data, page string) error {
	ending := control.NewEnding()
	tree, err := proc.NewTree()
	if err != nil {
		return err
	}
	temp, err := os.MkdirTemp("/tmp", "offstage-") // TMPDIR can be too long for a socket's path
	if err != nil {
		return err
	}
	defer os.RemoveAll(temp)
	if err := common().install(data); err != nil {
		return err
	}
	ShareSettings(temp)
	process, output, err := tree.StartLogged(proc.Command{
		Path: path, Args: slices.Concat([]string{path}, Flags(spec.Options{}, data, temp)), Env: proc.Filter(proc.Environ(isolation(temp)), MayInherit),
		OwnGroup: true, // so that Ctrl-C reaches only this process
	})
	if err != nil {
		return err
	}
	defer tree.End(proc.Grace, nil)

	link, failed := NewLink(temp), make(chan error, 1)
	go func() {
		if err := link.Connect(context.Background(), Use{Profile: data, Login: page}); err != nil && !errors.Is(err, ErrClosed) {
			failed <- err
			ending.Begin(err)
		}
	}()
	if ending.Await(process.Done()) == nil {
		if status := process.Wait(); status != 0 {
			return output.Explain(fmt.Sprintf("Firefox (%s) exited with status %d", path, status))
		}
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), loginQuitTimeout)
	defer cancel()
	go func() { _ = link.Quit(ctx) }()
	select {
	case <-process.Done():
	case <-ctx.Done():
	}
	if len(failed) > 0 {
		return fmt.Errorf("this Firefox (%s) cannot be used: %w", path, <-failed)
	}
	return nil
}
