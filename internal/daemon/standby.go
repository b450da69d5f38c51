package daemon

import (
	"context"
	"errors"
	"net"
	"os"
	"sync"
	"time"

	"github.com/offstage-dev/offstage/internal/broker/logfile"
	"github.com/offstage-dev/offstage/internal/config"
	"github.com/offstage-dev/offstage/internal/server/pipe"
	"github.com/offstage-dev/offstage/internal/server/standby"
	"github.com/offstage-dev/offstage/internal/store"
	"github.com/offstage-dev/offstage/internal/system/claim"
	"github.com/offstage-dev/offstage/internal/system/ipc"
	"github.com/offstage-dev/offstage/protocol"
)

// yieldPause is how long a standby leaves the lock to the broker that has its state folder.
const yieldPause = time.Second

// foundation is what a broker holds before it can serve: its state folder, its store and its HTTP listener.
type foundation struct {
	// claim is nil while a standby shares its state folder with the active broker.
	claim *claim.Claim
	pipe  net.Listener // accepts the claim's clients
	db    database
	site  *site
}

// open opens the store and the site. It calls quit if another broker takes the store over, or a client stops a standby.
func (f *foundation) open(ctx context.Context, s config.Settings, given config.Given, log *logfile.Log, quit context.CancelCauseFunc) (err error) {
	if s.Standby {
		err = f.standBy(ctx, s, given, log, quit)
	} else {
		var db database
		if db, err = openStore(ctx, s, log, quit); err == nil {
			f.db = db
			f.site, err = openSite(s, log)
		}
	}
	if err != nil {
		return err
	}
	if f.pipe == nil {
		f.pipe = f.claim
	}
	if shared, ok := f.db.(*store.Postgres); ok {
		return shared.Announce(ctx, f.site.peer.Announcement())
	}
	return nil
}

// close closes what open opened.
func (f *foundation) close() {
	if f.site != nil {
		f.site.close()
	}
	if f.db != nil {
		_ = f.db.Close()
	}
}

// release gives up the state folder.
func (f *foundation) release() {
	if f.claim != nil {
		_ = f.claim.Close()
		f.claim.Release()
	}
}

// standBy forwards requests to the active broker until this one has both the database's lock and its state folder.
func (f *foundation) standBy(ctx context.Context, s config.Settings, given config.Given, log *logfile.Log, quit context.CancelCauseFunc) (err error) {
	if err := checkAllocator(s); err != nil {
		return err
	}
	db, err := store.NewPostgres(s.Postgres, storeHooks(log, quit))
	if err != nil {
		return err
	}
	f.db = db
	if f.site, err = openSite(s, log); err != nil {
		return err
	}
	router := f.site.router
	f.site.start(router)

	// The pipe stays silent until the lock has been tried, so that "offstaged start" reports a mistake in --store.
	waiting, promote := context.WithCancel(ctx)
	defer promote()
	servePipe := sync.OnceFunc(func() {
		if f.claim != nil {
			f.pipe = handOver(waiting, f.claim, f.standbyPipe(ctx, quit))
		}
	})
	for {
		if err := db.AwaitLock(ctx, func(announcement string, problem error) { router.Follow(announcement, problem); servePipe() }); err != nil {
			return err
		}
		router.Hold()
		if f.claim != nil {
			break
		}
		if f.claim, err = takeClaim(ctx, s.Paths, given, false); err == nil {
			remember(s.Paths, given, log)
			break
		}
		// A command has restarted the broker that crashed, or that broker is frozen.
		log.Printf("the standby has released the database, because it cannot have the state folder: %v", err)
		db.Unlock(ctx)
		select {
		case <-time.After(yieldPause):
		case <-ctx.Done():
		}
	}
	log.Printf("the standby has the database, and is now the active broker")
	return db.Own(ctx)
}

// standbyPipe returns a function that serves one client of a standby's pipe.
func (f *foundation) standbyPipe(ctx context.Context, quit context.CancelCauseFunc) func(net.Conn) {
	server := &standby.Pipe{
		Router: f.site.router, HTTP: f.site.describe(),
		Hello: protocol.Hello{Protocol: protocol.Version, Version: brokerVersion(), PID: os.Getpid(), Features: pipe.FeaturesWithout("heartbeat")},
		StopListening: func(restart bool) {
			if _ = f.claim.Close(); !restart {
				config.Forget(f.claim.Paths())
			}
		},
		Exit: func() { quit(nil) },
	}
	return func(conn net.Conn) { server.Serve(context.WithoutCancel(ctx), conn) }
}

// handOver gives the clients of l to serve until ctx ends. It returns a listener for the clients that come later.
func handOver(ctx context.Context, l net.Listener, serve func(net.Conn)) net.Listener {
	later := &laterClients{Listener: l, first: make(chan net.Conn, 1)}
	go func() {
		defer close(later.first)
		for {
			conn, err := l.Accept()
			switch {
			case errors.Is(err, net.ErrClosed):
				return
			case err != nil:
				time.Sleep(100 * time.Millisecond)
			case ctx.Err() != nil:
				later.first <- conn
				return
			default:
				go serve(conn)
			}
		}
	}()
	return later
}

// laterClients is a listener whose first client has been accepted elsewhere, because an Accept cannot be interrupted.
type laterClients struct {
	net.Listener
	first chan net.Conn
}

func (l *laterClients) Accept() (net.Conn, error) {
	if conn, ok := <-l.first; ok {
		return conn, nil
	}
	return l.Listener.Accept()
}

// asLocal describes this process's broker to the router. The broker begins to exit when ctx ends.
func asLocal(ctx context.Context, c *claim.Claim) standby.Local {
	return standby.Local{
		Stopping: ctx.Done(),
		DialPipe: func(ctx context.Context) (net.Conn, error) { return ipc.Dial(ctx, c.Paths().Pipe) },
	}
}
