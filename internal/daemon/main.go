// Package daemon implements the offstaged command line, which is compatible with tbbroker's, and assembles a
// broker from its parts.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/offstage-dev/offstage/internal/config"
	"github.com/offstage-dev/offstage/internal/system/home"
	"github.com/offstage-dev/offstage/internal/system/ipc"
	"github.com/offstage-dev/offstage/internal/util/text"
	"github.com/offstage-dev/offstage/internal/util/version"
)

// The exit codes.
const (
	exitFailed = 1
	exitUsage  = 2
	exitTaken  = 3 // --serve only
	exitAbsent = 4 // status and stop only
)

// name is the name under which the program was installed, which may be tbbroker.
var name = strings.TrimSuffix(strings.ToLower(filepath.Base(os.Args[0])), ".exe")

var commands = map[string]func(context.Context, invocation) error{
	"start":   start,
	"status":  status,
	"stop":    stop,
	"restart": restart,
	"pipe":    printPipe,
	"--serve": serve,
	"check":   checkDatabase,
}

// invocation is a parsed command line.
type invocation struct {
	command string
	options []string // the options as they were given, except for secrets
	secrets []string // the secret options, as NAME=value environment entries
	flags   config.Values
	resume  bool
	replace bool
	force   bool
	paths   home.Paths
	// automatic means that a command or a client ran this program, rather than a person.
	automatic bool
	// launchedAs is the Origin that start passed to this process, if start launched it with --serve.
	launchedAs config.Origin
}

// usageError is an error in the broker's settings.
type usageError struct{ error }

// pipeError is a failure to open the pipe. Callers of tbbroker treat any such failure as meaning that no
// broker is running.
type pipeError struct{ error }

// Main runs offstaged, and returns its exit code.
func Main(args []string) int {
	if len(args) > 0 && args[0] == mcpCommand {
		return serveMCP(args[1:])
	}
	inv, err := parse(args)
	switch {
	case err != nil:
		printStderr(err.Error())
		printTo(os.Stderr, "\n"+config.Usage(name))
		return exitUsage
	case inv.command == "--help":
		printTo(os.Stdout, config.Usage(name))
		return 0
	case inv.command == "--version":
		printTo(os.Stdout, name+" "+version.String()+"\n")
		return 0
	}
	inv.takeOriginVariables()
	if inv.paths, err = home.Locate(inv.flags.Pipe()); err == nil {
		err = commands[inv.command](context.Background(), inv)
	}
	if err == nil {
		return 0
	}
	printStderr(err.Error())
	switch {
	case errors.As(err, new(usageError)):
		return exitUsage
	case errors.Is(err, ipc.ErrTaken):
		return exitTaken
	case errors.As(err, new(pipeError)):
		return exitAbsent
	}
	return exitFailed
}

func parse(args []string) (invocation, error) {
	inv := invocation{flags: config.Values{}}
	for i := 0; i < len(args); i++ {
		if flag, value, ok := config.Switch(args[i]); ok {
			if err := inv.flags.AddFlag(flag, value); err != nil {
				return inv, err
			}
			inv.options = append(inv.options, args[i])
			continue
		}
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
		case arg == "--force":
			inv.force = true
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
	if inv.force && inv.command != "stop" {
		return inv, errors.New("--force goes with stop")
	}
	return inv, nil
}

// settings gathers the settings from every source.
func (inv invocation) settings() (config.Settings, config.Given, error) {
	given, err := config.WithVariables(inv.flags)
	if err != nil {
		return config.Settings{}, given, usageError{err}
	}
	last, remembered := config.Recall(inv.paths)
	switch {
	case inv.command == "restart" || inv.replace:
		given = given.Over(last)
	case inv.resume && remembered:
		// Ignore this process's variables, so that the settings do not depend on which client happens to
		// restart the broker.
		given = config.Given{Flags: given.Flags}.Over(last)
	default:
		last = config.Given{}
	}
	s, err := config.Load(inv.paths, given)
	if err != nil {
		return s, given, usageError{err}
	}
	given.Origin = inv.origin(s, last)
	return s, given, nil
}

func printStderr(what string) { printTo(os.Stderr, name+": "+text.Safe(what)+"\n") }
