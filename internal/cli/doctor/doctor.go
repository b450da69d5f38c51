// Package doctor checks that a machine has what offstage needs. It starts nothing.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/offstage-dev/offstage/client"
	"github.com/offstage-dev/offstage/internal/config"
	"github.com/offstage-dev/offstage/internal/system/home"
	"github.com/offstage-dev/offstage/internal/system/proc"
	"github.com/offstage-dev/offstage/internal/util/text"
	"github.com/offstage-dev/offstage/internal/util/version"
)

// checker prints the results of checks, and counts the faults.
type checker struct {
	out    io.Writer
	faults int
}

func (e *checker) print(verdict, subject, detail string) {
	fmt.Fprintf(e.out, "%-8s %-16s %s\n", verdict, subject, text.Safe(detail))
}

// need prints the result of checking something essential. An error counts as a fault.
func (e *checker) need(subject, found string, err error) {
	if err == nil {
		e.print("ok", subject, found)
		return
	}
	e.faults++
	e.print("PROBLEM", subject, err.Error())
}

// want prints the result of checking something that only one feature needs. An error does not count as a fault.
func (e *checker) want(subject, feature, found string, err error) {
	if err == nil {
		e.print("ok", subject, found)
	} else {
		e.print("missing", subject, fmt.Sprintf("for %s: %v", feature, err))
	}
}

// Examine prints a line for each check, and fails if something essential is wrong.
func Examine(ctx context.Context, out io.Writer, pipe string) error {
	e := &checker{out: out}
	exe, err := client.FindBroker()
	e.need("offstaged", exe, err)
	paths, err := home.Locate(pipe)
	if err != nil {
		return err
	}
	e.need("folders", paths.State, paths.Make())
	if paths.Substitute() {
		e.print("warning", "folders", "you have no home folder that can be written, so profiles are kept among temporary files; set OFFSTAGE_HOME to keep them safely")
	}
	settings, err := loadSettings(paths)
	e.need("settings", paths.Config, err)
	for _, warning := range settings.Warnings() {
		e.print("warning", "settings", warning)
	}
	if exe != "" && settings.Postgres == "" {
		e.checkDatabase(ctx, exe, paths)
	}
	e.checkOwnPrograms()
	// Check the broker before its programs, because connecting lets the broker find programs on our PATH.
	restore := searchLike(e.checkBroker(ctx, paths))
	defer restore()
	e.checkPrograms(settings)
	e.checkAllocator(ctx, settings)
	if e.faults > 0 {
		return fmt.Errorf("%d of the checks found a problem", e.faults)
	}
	return nil
}

// checkDatabase runs "offstaged check", because this program does not link SQLite.
func (e *checker) checkDatabase(ctx context.Context, exe string, paths home.Paths) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	_, err := exec.CommandContext(ctx, exe, "check", "--pipe", paths.Pipe).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 2 {
		e.print("warning", "database", "it was not checked, because "+exe+" is from an earlier version")
		return
	} else if ok && len(exit.Stderr) > 0 {
		err = errors.New(strings.TrimPrefix(strings.TrimSpace(string(exit.Stderr)), "offstaged: "))
	}
	e.need("database", "no damage was found", err)
}

func loadSettings(paths home.Paths) (config.Settings, error) {
	given, err := config.WithVariables(config.Values{})
	if err != nil {
		return config.Settings{}, err
	}
	if running, ok := config.Recall(paths); ok {
		given = given.Over(running)
	}
	return config.Load(paths, given)
}

// checkBroker checks the running broker and returns its environment. If no broker answers, it returns the
// environment of the broker that this process would start.
func (e *checker) checkBroker(ctx context.Context, paths home.Paths) (env []string) {
	last, _ := config.Recall(paths)
	pipe := paths.Pipe
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	c, err := client.Connect(ctx, client.Options{Pipe: pipe, Name: "offstage doctor", NoStart: true})
	if errors.Is(err, client.ErrNoBroker) {
		e.need("broker", "not running; the first command that needs it starts it", nil)
		return nextEnvironment(last.Origin)
	} else if err != nil {
		e.need("broker", "", fmt.Errorf("the broker at %s does not answer: %w", pipe, err))
		return nextEnvironment(last.Origin)
	}
	defer c.Close()
	status, err := c.Status(ctx)
	if err == nil && len(status.Broker.Problems) > 0 {
		err = errors.New(strings.Join(status.Broker.Problems, "; "))
	}
	e.need("broker", fmt.Sprintf("pid %d at %s", status.Broker.PID, pipe), err)
	if running := c.Hello().Version; !strings.HasSuffix(running, "."+version.String()) {
		e.print("warning", "broker", fmt.Sprintf("it is version %s, and this program is %s; run: offstage restart", running, version.String()))
	}
	if c.Hello().Client == os.Getpid() { // otherwise the broker is in another PID namespace, such as a container's
		if err := proc.CheckSession(c.Hello().PID, os.Getpid()); err != nil {
			e.need("desktops", "", err)
		}
		env = proc.EnvironOf(c.Hello().PID)
		e.checkInheritance(c.Hello().PID, remedy(status.Broker.Automatic))
	} else {
		e.print("warning", "broker", "it runs in another PID namespace, so it may see other files and programs than you do")
	}
	if len(env) == 0 && last.Origin != nil {
		env = last.Origin.Environ()
	}
	e.checkHome(env)
	return env
}
