package config

import (
	"fmt"
	"strings"
)

// Usage returns the broker's help text. The name is the one under which the program was installed.
func Usage(name string) string {
	return strings.ReplaceAll(`Usage:
  NAME [start] [options]   start the broker unless it runs, and wait until it answers
  NAME status              print its state as one line of JSON
  NAME stop                end it, and every lease with it
  NAME restart [options]   replace it, keeping every lease that a process or a TTL holds
  NAME pipe                print the path of its socket or pipe, and start nothing
  NAME check               say what is wrong with its database, if anything
  NAME --serve [options]   be the broker, in the foreground

Options, each also a variable (--max is OFFSTAGE_MAX) and a key in config.toml:
`, "NAME", name) + listSettings() + `
  --resume                    keep the settings of a broker that crashed or was restarted
  --replace                   with --serve: take over from a broker that runs, as restart does
  --force                     with stop: also clear dirty desktops, and kill a broker that is frozen
  --version, --help

Exit codes: 0 done, 1 failed, 2 a mistake in the settings, 3 another broker
serves the pipe (--serve), 4 no broker runs, or its pipe will not open (status, stop).
`
}

func listSettings() string {
	var b strings.Builder
	for _, o := range settings {
		fmt.Fprintf(&b, "  %-26s  %s", "--"+o.name+" "+o.value, o.help)
		if o.defaultValue != "" {
			fmt.Fprintf(&b, " (default %s)", o.defaultValue)
		}
		b.WriteByte('\n')
	}
	return b.String()
}
