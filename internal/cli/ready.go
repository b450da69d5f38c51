package cli

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"github.com/offstage-dev/offstage/internal/run"
	"github.com/offstage-dev/offstage/internal/run/ready"
)

// readyFlags are the flags of run and exec that wait for a detached server.
type readyFlags struct {
	checks  []string
	timeout time.Duration
}

func (f *readyFlags) register(flags *pflag.FlagSet) {
	flags.StringArrayVar(&f.checks, "ready", nil,
		"with --detach, return once the port in `NAME[/path]` accepts connections, or the path answers 2xx (repeatable)")
	flags.DurationVar(&f.timeout, "ready-timeout", time.Minute, "end the command and fail if it is not ready after `TIME`")
}

// addTo checks the flags, and adds them to the options.
func (f *readyFlags) addTo(o *run.Options, given func(flag string) bool) error {
	switch {
	case given("ready-timeout") && len(f.checks) == 0:
		return errors.New("--ready-timeout needs --ready")
	case len(f.checks) > 0 && !o.Detach:
		return errors.New("--ready needs --detach; without it, offstage returns only when the command has ended")
	case f.timeout <= 0:
		return errors.New("--ready-timeout must be more than 0")
	}
	for _, given := range f.checks {
		check, err := ready.Parse(given)
		switch {
		case err != nil:
			return fmt.Errorf("--ready %.80q: %w", given, err)
		case !isVariable(check.Name):
			return fmt.Errorf("--ready %.80q: it takes the NAME of a --port, and perhaps a path, as in: --port PORT --ready PORT/health", given)
		case o.Lease == "" && !slices.Contains(o.PortNames, check.Name):
			return fmt.Errorf("--ready %.80q: there is no such port; add --port %.80s", given, check.Name)
		}
		o.Ready = append(o.Ready, check)
	}
	o.ReadyTimeout = f.timeout
	return nil
}
