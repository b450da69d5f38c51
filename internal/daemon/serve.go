package daemon

import (
	"context"
	"errors"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"sync"
	"syscall"
	"time"

	"github.com/offstage-dev/offstage/internal/broker"
	"github.com/offstage-dev/offstage/internal/config"
	"github.com/offstage-dev/offstage/internal/ipc"
	"github.com/offstage-dev/offstage/internal/logfile"
	"github.com/offstage-dev/offstage/internal/metrics"
	"github.com/offstage-dev/offstage/internal/server/pipe"
	"github.com/offstage-dev/offstage/internal/server/wire"
	"github.com/offstage-dev/offstage/internal/store"
	"github.com/offstage-dev/offstage/internal/version"
	"github.com/offstage-dev/offstage/protocol"
)

// stopPatience is how long stop waits for commands and browsers to end.
const stopPatience = 30 * time.Second

func serve(ctx context.Context, inv invocation) error {
	settings, given, err := inv.settings()
	if err != nil {
		return err
	}
	if err := inv.paths.Make(); err != nil {
		return err
	}
	if err := leaveWorkingFolder(); err != nil {
		return err
	}
	ctx, quit := signal.NotifyContext(ctx, syscall.SIGTERM, os.Interrupt, syscall.SIGHUP)
	defer quit()
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // stderr led to our starter, which has gone

	claiming, cancel := context.WithTimeout(ctx, pipePatience-time.Second)
	listener, release, err := ipc.Claim(claiming, inv.paths.Pipe, inv.paths.State)
	// A service manager has to be the broker's parent, though a live run may have brought one back first.
	for inv.replace && errors.Is(err, ipc.ErrTaken) {
		_ = config.Remember(inv.paths, given) // for that broker to check
		if err = dismiss(claiming, inv.paths.Pipe); err == nil {
			listener, release, err = ipc.Claim(claiming, inv.paths.Pipe, inv.paths.State)
		}
	}
	cancel()
	if err != nil {
		return err
	}
	defer release()
	defer listener.Close()

	log := logfile.Open(settings.Log, settings.LogJSON)
	defer log.Close()
	if err := config.Remember(inv.paths, given); err != nil {
		log.Printf("a broker that replaces this one may not get its settings: %v", err)
	}
	if err = run(ctx, settings, given, listener, log); err != nil {
		log.Printf("cannot serve: %v", err)
	}
	return err
}

// leaveWorkingFolder keeps the broker from pinning a folder of its starter's.
func leaveWorkingFolder() error {
	exe, err := os.Executable()
	if err != nil {
		return err
	}
	return os.Chdir(filepath.VolumeName(exe) + string(filepath.Separator))
}

// keepCrashes sends the report of a panic to a file, since nobody reads a broker's stderr.
func keepCrashes(dir string) {
	if file, err := os.OpenFile(filepath.Join(dir, "crash.log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600); err == nil {
		_ = debug.SetCrashOutput(file, debug.CrashOptions{})
		_ = file.Close()
	}
}

// run wires a broker's parts together, and serves until ctx ends or a client ends it.
func run(ctx context.Context, s config.Settings, given config.Given, listener net.Listener, log *logfile.Log) error {
	keepCrashes(s.Paths.State)
	info := protocol.BrokerInfo{
		PID: os.Getpid(), Protocol: protocol.Version, Version: "1.0+offstage." + version.String(), Pipe: s.Paths.Pipe,
		Prefix: s.Rules.Prefix, Max: s.Rules.Max, Ports: s.Ports(), Started: time.Now().Format(protocol.TimeLayout), Log: s.Log,
	}
	log.Printf("offstage %s is serving %s", version.String(), info.Pipe)
	for _, warning := range s.Warnings() {
		log.Printf("warning: %s", warning)
		complain("warning: " + warning)
	}
	ctx, quit := context.WithCancelCause(ctx)
	defer quit(nil)
	db, err := openStore(ctx, s, log, quit)
	if err != nil {
		return err
	}
	defer db.Close()
	site, err := openSite(s)
	if err != nil {
		return err
	}
	defer site.listener.Close()
	meter := metrics.New()
	s.Rules.Allocator = identity(s)
	b, err := broker.Open(broker.Options{
		Rules: s.Rules, Paths: s.Paths, Store: db, Shared: s.Postgres != "", Log: log,
		XvfbPath: s.XvfbPath, Allocator: allocator(s), Gateway: site.gateway, Meter: meter, Info: info,
	})
	if err != nil {
		return err
	}
	defer site.serve(b, s.Rules, meter)()

	// Connections outlast the broker, so that their closing ends no lease, refuses no waiter and scrubs no desktop.
	serving, closed := context.WithCancel(context.WithoutCancel(ctx))
	context.AfterFunc(ctx, func() {
		defer closed()
		_ = listener.Close()
		b.Close()
	})
	// Each closes the listener first, so that whoever comes next starts a new broker rather than meet this one.
	server := &pipe.Server{Broker: b, Log: log, HTTP: site.describe()}
	server.Restart = func() error {
		if err := checkSuccessor(b, s.Paths, given); err != nil {
			return err
		}
		_ = listener.Close()
		quit(nil)
		<-serving.Done()
		return nil
	}
	server.Stop = sync.OnceValue(func() error {
		_ = listener.Close()
		stopping, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopPatience)
		defer cancel()
		err := b.Stop(stopping)
		if err == nil {
			config.Forget(s.Paths)
		} else { // the next broker needs our settings to see to the rest
			err = protocol.Errorf(protocol.Unavailable, "the broker has ended, but %s", wire.Refusal(err).Message)
			log.Printf("%v", err)
		}
		quit(nil)
		<-serving.Done()
		return err
	})
	server.Serve(serving, listener)
	<-serving.Done()
	if cause := context.Cause(ctx); errors.Is(cause, store.ErrSuperseded) {
		return cause
	}
	log.Printf("the broker has ended")
	return nil
}
