package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os/exec"
	"strings"

	"github.com/spf13/pflag"

	"github.com/offstage-dev/offstage/internal/run"
	"github.com/offstage-dev/offstage/internal/shim"
)

// registerViewing adds the flags that let a person look at a run.
func (f *runFlags) registerViewing(flags *pflag.FlagSet) {
	flags.DurationVar(&f.HoldOnFailure, "hold-on-failure", 0, "if the command fails, keep its lease and processes for `TIME`, and print a link to them")
	flags.BoolVar(&f.watch, "watch", false, "open this run's viewer in your browser, and print a link to it")
}

// resolveViewing is like resolve, for the flags that registerViewing adds.
func (f *runFlags) resolveViewing() error {
	switch r := &f.Request; {
	case f.HoldOnFailure < 0 || f.HoldOnFailure > run.MaxHold:
		return fmt.Errorf("--hold-on-failure must be from 0 to %.0fh", run.MaxHold.Hours())
	case f.watch && !*r.Desktop && r.Browser == nil:
		return errors.New("--watch needs a desktop or a browser to show; leave out --no-desktop, or add --browser")
	case f.watch:
		f.Watch, r.Early = openLinkApart, false // a desktop that is still starting cannot be shown
	}
	return nil
}

const openerRole = "opener"

// Roles has the shim that opens a link and exits. Its argument is the link.
var Roles = shim.Roles{openerRole: func(args []string) int {
	if len(args) != 1 {
		return exitUsage
	}
	if err := openLink(args[0]); err != nil {
		fmt.Println(err)
		return exitFailed
	}
	return 0
}}

// openLinkApart is like openLink, but the browser does not stay a descendant of this process, and so cannot be ended with a
// command's tree.
func openLinkApart(link string) error {
	c := shim.Command(openerRole, link)
	said, err := (&exec.Cmd{Path: c.Path, Args: c.Args}).Output()
	if err != nil {
		return fmt.Errorf("cannot open a browser: %s", cmp.Or(strings.TrimSpace(string(said)), err.Error()))
	}
	return nil
}
