package proc

import (
	"fmt"
	"os"
	ossignal "os/signal"
	"syscall"
)

// Init does nothing unless this is PID 1 of a container. There it runs the same
// program again as its child and exits with it, meanwhile collecting orphans and
// passing on the signals that the kernel would not let act on PID 1.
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
			// Our exit kills whatever is left, so let desktops and browsers put their things away.
			witness.Close()
			tree.End(5*Grace, nil)
			os.Exit(child.Wait())
		}
	}
}

// Self returns a path that runs this very program, even if an upgrade has replaced its file.
func Self() string {
	// The real path gives a child a name that means something in ps.
	if path, err := os.Executable(); err == nil {
		onDisk, _ := os.Stat(path)
		if running, err := os.Stat("/proc/self/exe"); err != nil || onDisk != nil && os.SameFile(onDisk, running) {
			return path
		}
	}
	return "/proc/self/exe"
}
