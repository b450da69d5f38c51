// Package doctor checks that a machine has what offstage needs. It starts nothing.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/offstage-dev/offstage/client"
	"github.com/offstage-dev/offstage/internal/config"
	"github.com/offstage-dev/offstage/internal/home"
	"github.com/offstage-dev/offstage/internal/text"
	"github.com/offstage-dev/offstage/internal/version"
)

// exam prints findings, and counts the faults among them.
type exam struct {
	out    io.Writer
	faults int
}

func (e *exam) print(verdict, subject, detail string) {
	fmt.Fprintf(e.out, "%-8s %-16s %s\n", verdict, subject, text.Safe(detail))
}

// need reports on something that offstage cannot do without.
func (e *exam) need(subject, found string, err error) {
	if err == nil {
		e.print("ok", subject, found)
		return
	}
	e.faults++
	e.print("PROBLEM", subject, err.Error())
}

// want reports on something that only one feature needs.
func (e *exam) want(subject, feature, found string, err error) {
	if err == nil {
		e.print("ok", subject, found)
	} else {
		e.print("missing", subject, fmt.Sprintf("for %s: %v", feature, err))
	}
}

// Examine prints a line for each check, and fails if something essential is wrong.
func Examine(ctx context.Context, out io.Writer, pipe string) error {
	e := &exam{out: out}
	exe, err := client.FindBroker()
	e.need("offstaged", exe, err)
	paths, err := home.Locate(pipe)
	if err != nil {
		return err
	}
	e.need("folders", paths.State, paths.Make())
	settings, err := loadSettings(paths)
	e.need("settings", paths.Config, err)
	for _, warning := range settings.Warnings() {
		e.print("warning", "settings", warning)
	}
	e.checkPrograms(settings)
	e.checkAllocator(ctx, settings)
	e.checkBroker(ctx, paths.Pipe)
	if e.faults > 0 {
		return fmt.Errorf("%d of the checks found a problem", e.faults)
	}
	return nil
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

func (e *exam) checkBroker(ctx context.Context, pipe string) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	c, err := client.Connect(ctx, client.Options{Pipe: pipe, Name: "offstage doctor", NoStart: true})
	if errors.Is(err, client.ErrNoBroker) {
		e.need("broker", "not running; the first command that needs it starts it", nil)
		return
	} else if err != nil {
		e.need("broker", "", fmt.Errorf("the broker at %s does not answer: %w", pipe, err))
		return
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
}
