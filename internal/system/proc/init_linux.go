package proc

import (
	"fmt"
	"os"
	ossignal "os/signal"
	"syscall"
)

// Init does nothing unless this process is PID 1 of a container. In that case it runs the same program again as
// a child, and exits when the child does. In the meantime it reaps orphans and forwards signals to the child,
// because the kernel does not apply a signal's default action to PID 1.
func Init() {
	if os.Getpid() != 1 {
		return
	}
	signals := make(chan os.Signal, 8)
	ossignal.Notify(signals, syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2)
	tree, err := NewTree()
	var child *Child
	if err == nil {
		child, err = tree.Start(Command{Path: Self(), Args: os.Args, Env: os.Environ()})
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "offstage:", err)
		os.Exit(125)
	}
	witness := NewWitness()
	for {
		select {
		case sig := <-signals:
			if !witness.Saw(sig.(syscall.Signal)) {
				tree.Signal(child, sig.(syscall.Signal))
			}
		case <-child.Done():
			// When PID 1 exits, the kernel kills every other process, so first let desktops and browsers clean up.
			witness.Close()
			tree.End(5*Grace, nil)
			os.Exit(child.Wait())
		}
	}
}

// Self returns a path that executes the running binary, even if an upgrade has replaced its file.
func Self() string {
	// Prefer the real path, which gives a child a recognizable name in ps.
	if path, err := os.Executable(); err == nil {
		onDisk, _ := os.Stat(path)
		if running, err := os.Stat("/proc/self/exe"); err != nil || onDisk != nil && os.SameFile(onDisk, running) {
			return path
		}
	}
	return "/proc/self/exe"
}
