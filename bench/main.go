//go:build linux

// Bench compares offstage with the tools that it replaces, in one run on one machine.
//
//	go run ./bench [-bin DIR] [NAME-REGEXP]
//
// To add a benchmark, add a file that calls register.
package main

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"regexp"
	"runtime/pprof"
	"slices"
	"syscall"
	"text/tabwriter"
)

// figure is one line of the report.
type figure struct {
	what       string
	ours, peer string // the measurements; peer also names what offstage is compared with
	target     string // "" for a figure that has no target
	met        bool
	ratio      float64 // the ratio between ours and peer, if the target is a ratio
	aim        string
}

var benchmarks = map[string]func(*lab) []figure{}

func register(name string, measure func(*lab) []figure) { benchmarks[name] = measure }

func main() {
	if err := report(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// report runs the benchmarks and prints their figures. It returns an error if a benchmark cannot be run, but not if a
// target is missed.
func report() error {
	bin := flag.String("bin", "bin", "the folder that has offstage and offstaged")
	profile := flag.String("cpuprofile", "", "write this process's profile to a file, for the benchmarks whose broker is in it")
	flag.Parse()
	if *profile != "" {
		file, err := os.Create(*profile)
		if err == nil {
			err = pprof.StartCPUProfile(file)
		}
		if err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	filter, err := regexp.Compile(flag.Arg(0))
	if err != nil {
		return err
	}
	all := slices.Sorted(maps.Keys(benchmarks))
	names := slices.DeleteFunc(slices.Clone(all), func(name string) bool { return !filter.MatchString(name) })
	if len(names) == 0 {
		return fmt.Errorf("%q matches none of %q", filter, all)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	defer table.Flush()
	fmt.Fprintln(table, "\nNAME\tWHAT\tOFFSTAGE\tPEER\tTARGET\tRESULT")
	for _, name := range names {
		fmt.Fprintln(os.Stderr, "measuring", name)
		figures, err := inLab(ctx, *bin, benchmarks[name])
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		for _, f := range figures {
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", name, f.what, f.ours, f.peer, f.target, f.result())
		}
	}
	return nil
}

// aiming adds a stretch goal to a figure whose target is a ratio.
func (f figure) aiming(times float64) figure {
	f.aim = fmt.Sprintf("; aim of %gx met", times)
	if f.ratio < times {
		f.aim = fmt.Sprintf("; aim of %gx MISSED", times)
	}
	return f
}

func (f figure) result() string {
	switch {
	case f.target == "":
		return ""
	case f.met:
		return "met" + f.aim
	}
	return "MISSED"
}
