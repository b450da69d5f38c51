package rig

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"time"

	"github.com/offstage-dev/offstage/protocol"
)

// Fixtures are small portable programs. The test binary is on every rig's PATH
// as "fixture", and `fixture NAME ARG...` runs one. A package adds its own
// before it calls Main.
var Fixtures = map[string]func(args []string) error{
	// args prints its arguments as JSON.
	"args": func(args []string) error { return json.NewEncoder(os.Stdout).Encode(args) },
	// cat copies its input to its output.
	"cat": func([]string) error {
		_, err := io.Copy(os.Stdout, os.Stdin)
		return err
	},
	// env prints each named variable's value on a line.
	"env": func(names []string) error {
		for _, name := range names {
			fmt.Println(os.Getenv(name))
		}
		return nil
	},
	// exit exits with the given status.
	"exit": func(args []string) error {
		code, err := strconv.Atoi(args[0])
		if err == nil {
			os.Exit(code)
		}
		return err
	},
	// linger prints its pid and each named variable's value, a line each, then runs until its input ends.
	"linger": linger,
	// sleep prints its pid, then runs until it is killed.
	"sleep": func([]string) error {
		fmt.Println(os.Getpid())
		time.Sleep(time.Hour)
		return nil
	},
	// tree starts the sleep fixture as a child, which prints its pid, and then behaves like linger.
	"tree": func(names []string) error {
		child := exec.Command(os.Args[0], "sleep")
		child.Stdout = os.Stdout
		if err := child.Start(); err != nil {
			return err
		}
		return linger(names)
	},
	// window opens a window on its lease's desktop, and then behaves like linger.
	"window": func(names []string) error {
		if err := showWindow(); err != nil {
			return err
		}
		return linger(names)
	},
}

func linger(names []string) error {
	fmt.Println(os.Getpid())
	for _, name := range names {
		fmt.Println(os.Getenv(name))
	}
	_, err := io.Copy(io.Discard, os.Stdin)
	return err
}

func runFixture(args []string) int {
	if len(args) == 0 || Fixtures[args[0]] == nil {
		fmt.Fprintf(os.Stderr, "there is no fixture %q\n", args)
		return 2
	}
	if err := Fixtures[args[0]](args[1:]); err != nil {
		fmt.Fprintf(os.Stderr, "fixture %s: %v\n", args[0], err)
		return 1
	}
	return 0
}

// Under starts a program with a lease's variables. The program does not hold the lease, and the broker is not told
// about it.
func (r *Rig) Under(grant protocol.Grant, program string, args ...any) *Process {
	r.t.Helper()
	cmd := r.Command(program, args...)
	cmd.Env = r.Env(grant.Env)
	return r.Launch(cmd)
}

// Window opens a window on a lease's desktop, from a process that does not hold the lease. The window stays until that
// process is killed.
func (r *Rig) Window(grant protocol.Grant) *Process {
	r.t.Helper()
	p := r.Under(grant, "fixture", "window")
	p.Line()
	return p
}
