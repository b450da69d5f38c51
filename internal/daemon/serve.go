package daemon

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"sync"
	"syscall"
	"time"

	"github.com/offstage-dev/offstage/internal/broker"
	"github.com/offstage-dev/offstage/internal/broker/logfile"
	"github.com/offstage-dev/offstage/internal/config"
	"github.com/offstage-dev/offstage/internal/daemon/metrics"
	"github.com/offstage-dev/offstage/internal/desktop"
	"github.com/offstage-dev/offstage/internal/server/pipe"
	"github.com/offstage-dev/offstage/internal/server/wire"
	"github.com/offstage-dev/offstage/internal/store"
	"github.com/offstage-dev/offstage/internal/system/claim"
	"github.com/offstage-dev/offstage/internal/system/home"
	"github.com/offstage-dev/offstage/internal/system/ipc"
	"github.com/offstage-dev/offstage/internal/util/version"
	"github.com/offstage-dev/offstage/protocol"
)

// stopTimeout is how long stop waits for commands and browsers to end.
const stopTimeout = 30 * time.Second

// crashLog is the file in the state folder to which a panic is reported.
const crashLog = "crash.log"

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
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // stderr may be a pipe to the process that started us, which exits

	// A standby may share the active broker's state folder, and then claims it when it takes over.
	var base foundation
	if base.claim, err = takeClaim(ctx, inv.paths, given, inv.replace); err != nil && (!settings.Standby || !errors.Is(err, ipc.ErrTaken)) {
		return err
	}
	defer base.release()

	var cleanup func()
	log := logfile.Open(settings.Log, settings.LogJSON)
	defer func() {
		if log.Close(); cleanup != nil {
			cleanup()
		}
	}()
	if base.claim != nil {
		remember(inv.paths, given, log)
	}
	if cleanup, err = run(ctx, settings, given, &base, log); err != nil {
		log.Printf("cannot serve: %v", err)
	}
	return err
}

// takeClaim makes this process the state folder's broker. If replace is set, it asks a running broker to give way.
func takeClaim(ctx context.Context, paths home.Paths, given config.Given, replace bool) (*claim.Claim, error) {
	ctx, cancel := context.WithTimeout(ctx, pipeTimeout-time.Second)
	defer cancel()
	listener, err := claim.Take(ctx, paths)
	// A service manager must be the broker's parent, so --replace takes over from a broker that a running
	// "offstage run" may have restarted first.
	for replace && errors.Is(err, ipc.ErrTaken) {
		_ = config.Remember(paths, given) // the running broker checks these settings
		if err = requestRestart(ctx, paths.Pipe); err == nil {
			listener, err = claim.Take(ctx, paths)
		}
	}
	return listener, err
}

// remember saves the settings of the broker that has just claimed the state folder, and logs its crashes there.
func remember(paths home.Paths, given config.Given, log *logfile.Log) {
	if err := config.Remember(paths, given); err != nil {
		log.Printf("a broker that replaces this one may not get its settings: %v", err)
	}
	logCrashes(paths.State)
}

func brokerVersion() string { return "1.0+offstage." + version.String() }

// leaveWorkingFolder changes to the root folder, so that the broker does not keep its starter's working folder in use.
func leaveWorkingFolder() error {
	exe, err := os.Executable()
	if err != nil {
		return err
	}
	return os.Chdir(filepath.VolumeName(exe) + string(filepath.Separator))
}

// logCrashes sends the report of a panic to a file, since nobody reads a broker's stderr.
func logCrashes(dir string) {
	if file, err := os.OpenFile(filepath.Join(dir, crashLog), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600); err == nil {
		_ = debug.SetCrashOutput(file, debug.CrashOptions{})
		_ = file.Close()
	}
}

// run assembles a broker, and serves until ctx ends or a client stops the broker. If cleanup is not nil, the
// caller must call it after closing the log.
func run(ctx context.Context, s config.Settings, given config.Given, base *foundation, log *logfile.Log) (cleanup func(), err error) {
	info := protocol.BrokerInfo{
		PID: os.Getpid(), Protocol: protocol.Version, Version: brokerVersion(), Pipe: s.Paths.Pipe,
		Prefix: s.Rules.Prefix, Max: s.Rules.Max, Ports: s.Ports(), Started: time.Now().Format(protocol.TimeLayout), Log: s.Log,
		Automatic: given.Origin.Automatic,
	}
	log.Printf("offstage %s is serving %s", version.String(), info.Pipe)
	for _, warning := range s.Warnings() {
		log.Printf("warning: %s", warning)
		printStderr("warning: " + warning)
	}
	ctx, quit := context.WithCancelCause(ctx)
	defer quit(nil)
	defer base.close()
	if err := base.open(ctx, s, given, log, quit); s.Standby && errors.Is(err, context.Canceled) {
		log.Printf("the standby has ended")
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	listener, db, site := base.claim, base.db, base.site
	meter := metrics.New()
	rules := leaseConfig(s)
	b, err := broker.Open(broker.Options{
		Rules: rules, Paths: s.Paths, Store: db, Shared: s.Postgres != "", Log: log,
		Desktops: desktops(s), Allocator: allocator(s), Driver: driver, Gateway: site.gateway, Meter: meter, Info: info,
	})
	if err != nil {
		return nil, err
	}
	site.serve(site.routes(b, rules, meter), asLocal(ctx, listener))

	// Connections are closed only after the broker is, so that closing them does not end leases, refuse
	// queued requests or scrub desktops.
	serving, closed := context.WithCancel(context.WithoutCancel(ctx))
	context.AfterFunc(ctx, func() {
		defer closed()
		_ = listener.Close()
		b.Close()
	})
	care := newCaretaker(s, given, listener, b, db, log)
	// Restart and Stop both close the listener first, so that the next client starts a new broker instead of
	// connecting to this one.
	server := &pipe.Server{Broker: b, Log: log, HTTP: site.describe(), SharingHTTP: care.shareHTTP}
	server.Arrived = func(pid int) { learnPrograms(s, log, pid) }
	server.Restart = func() error {
		if err := checkSuccessor(b, listener.Paths(), given); err != nil {
			return err
		}
		_ = listener.Close()
		quit(nil)
		<-serving.Done()
		return nil
	}
	server.Stop = stopOnce(func(force bool) ([]string, error) {
		_ = listener.Close()
		stopping, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTimeout)
		defer cancel()
		remaining, err := b.Stop(stopping, force)
		for _, sentence := range remaining {
			log.Printf("%s", sentence)
		}
		if err == nil {
			care.forget()
		} else { // keep our settings, which the next broker needs to finish the cleanup
			err = protocol.Errorf(protocol.Unavailable, "the broker has ended, but %s", wire.Refusal(err).Message)
			log.Printf("%v", err)
		}
		quit(nil)
		<-serving.Done()
		return remaining, err
	})
	var caretaking sync.WaitGroup
	caretaking.Go(func() {
		if reason := care.run(ctx); reason != nil {
			care.retire(ctx, reason)
			quit(reason)
		}
	})
	server.Serve(serving, base.pipe)
	<-serving.Done()
	caretaking.Wait()
	cause := context.Cause(ctx)
	if errors.Is(cause, store.ErrSuperseded) || errors.Is(cause, claim.ErrLost) {
		return nil, cause
	}
	log.Printf("the broker has ended")
	if errors.Is(cause, errAbandoned) {
		return care.removeRevived, nil
	}
	return nil, nil
}

// desktops returns a function that opens this system's desktops.
func desktops(s config.Settings) broker.DesktopOpener {
	return func(opts desktop.Options) (broker.Desktops, []desktop.Found, error) {
		opts.XvfbPath = s.XvfbPath
		return desktop.Open(opts)
	}
}

// stopOnce runs stop for its first caller only, and gives every caller that result.
func stopOnce(stop func(force bool) ([]string, error)) func(bool) ([]string, error) {
	var once sync.Once
	var remaining []string
	var err error
	return func(force bool) ([]string, error) {
		once.Do(func() { remaining, err = stop(force) })
		return remaining, err
	}
}
