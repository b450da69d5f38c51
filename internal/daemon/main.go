// Package daemon is offstaged's command line, which is tbbroker's, and the wiring of a broker's parts.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/offstage-dev/offstage/internal/config"
	"github.com/offstage-dev/offstage/internal/home"
	"github.com/offstage-dev/offstage/internal/ipc"
	"github.com/offstage-dev/offstage/internal/text"
	"github.com/offstage-dev/offstage/internal/version"
)

// The exit codes.
const (
	exitFailed = 1
	exitUsage  = 2
	exitTaken  = 3 // --serve only
	exitAbsent = 4 // status and stop only
)

// name is what the program was installed as, which may be tbbroker.
var name = strings.TrimSuffix(strings.ToLower(filepath.Base(os.Args[0])), ".exe")

var commands = map[string]func(context.Context, invocation) error{
	"start":   start,
	"status":  status,
	"stop":    stop,
	"restart": restart,
	"pipe":    printPipe,
	"--serve": serve,
}

// invocation is a parsed command line.
type invocation struct {
	command string
	options []string // as they were given, but for secrets
	secrets []string // those, as variables
	flags   config.Values
	resume  bool
	replace bool
	paths   home.Paths
}

// mistake is an error in what the broker was told.
type mistake struct{ error }

// unopened is the error of a pipe that would not open. To tbbroker's callers, any such means that no broker runs.
type unopened struct{ error }

// Main runs offstaged, and returns its exit code.
func Main(args []string) int {
	inv, err := parse(args)
	switch {
	case err != nil:
		complain(err.Error())
		say(os.Stderr, "\n"+config.Usage(name))
		return exitUsage
	case inv.command == "--help":
		say(os.Stdout, config.Usage(name))
		return 0
	case inv.command == "--version":
		say(os.Stdout, name+" "+version.String()+"\n")
		return 0
	}
	if inv.paths, err = home.Locate(inv.flags.Pipe()); err == nil {
		err = commands[inv.command](context.Background(), inv)
	}
	if err == nil {
		return 0
	}
	complain(err.Error())
	switch {
	case errors.As(err, new(mistake)):
		return exitUsage
	case errors.Is(err, ipc.ErrTaken):
		return exitTaken
	case errors.As(err, new(unopened)):
		return exitAbsent
	}
	return exitFailed
}

func parse(args []string) (invocation, error) {
	inv := invocation{flags: config.Values{}}
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case arg == "--help", arg == "-h":
			return invocation{command: "--help"}, nil
		case arg == "--version":
			return invocation{command: arg}, nil
		case commands[arg] != nil && inv.command != "":
			return inv, fmt.Errorf("give one command, not both %s and %s", inv.command, arg)
		case commands[arg] != nil:
			inv.command = arg
		case arg == "--resume":
			inv.resume, inv.options = true, append(inv.options, arg)
		case arg == "--replace":
			inv.replace = true
		case !config.IsFlag(arg):
			if flag, value, _ := strings.Cut(arg, "="); config.IsFlag(flag) {
				return inv, fmt.Errorf("unknown argument %q; write %s %s", arg, flag, value)
			}
			return inv, fmt.Errorf("unknown argument %q", arg)
		case i+1 == len(args):
			return inv, fmt.Errorf("%s needs a value", arg)
		default:
			i++
			if err := inv.flags.AddFlag(arg, args[i]); err != nil {
				return inv, err
			}
			if variable, secret := config.SecretVariable(arg); secret {
				inv.secrets = append(inv.secrets, variable+"="+args[i])
			} else {
				inv.options = append(inv.options, arg, args[i])
			}
		}
	}
	if inv.command == "" {
		inv.command = "start"
	}
	if inv.replace && inv.command != "--serve" {
		return inv, errors.New("--replace goes with --serve; otherwise use restart")
	}
	return inv, nil
}

// settings gathers the settings from every source.
func (inv invocation) settings() (config.Settings, config.Given, error) {
	given, err := config.WithVariables(inv.flags)
	if err != nil {
		return config.Settings{}, given, mistake{err}
	}
	if last, ok := config.Recall(inv.paths); ok && (inv.command == "restart" || inv.replace) {
		given = given.Over(last)
	} else if ok && inv.resume {
		// Whoever happens to bring the broker back must not change it by their environment.
		given = config.Given{Flags: given.Flags}.Over(last)
	}
	s, err := config.Load(inv.paths, given)
	if err != nil {
		err = mistake{err}
	}
	return s, given, err
}

func complain(what string) { say(os.Stderr, name+": "+text.Safe(what)+"\n") }
