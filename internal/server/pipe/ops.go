package pipe

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"slices"

	"github.com/offstage-dev/offstage/internal/broker"
	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/internal/server/wire"
	"github.com/offstage-dev/offstage/internal/system/proc"
	"github.com/offstage-dev/offstage/protocol"
)

// features lists this broker's extensions to tbbroker's protocol.
var features = []string{"ask", "attach", "browser", "browser-options", "cancel", "clear", "dpi", "early", "end", "env", "firefox", "frames", "heartbeat", "http", "link", "log", "names", "on-demand", "open", "ports", "priority", "profile-save", "profiles", "restart", "screenshot", "stable-ports", "tokens", "ui", "watch", "wayland"}

// errLater is returned by an op that sends its own reply.
var errLater = errors.New("the reply comes later")

var ops = map[string]func(*connection, context.Context, wire.Fields) (any, error){
	"answer":        (*connection).answer,
	"ask":           (*connection).ask,
	"log":           (*connection).log,
	"lookup":        (*connection).lookup,
	"attach":        (*connection).attach,
	"cancel":        (*connection).cancel,
	"end":           (*connection).end,
	"frame":         (*connection).frame,
	"output":        (*connection).output,
	"hello":         (*connection).hello,
	"hold":          (*connection).hold,
	"http":          (*connection).http,
	"keep-pages":    (*connection).keepPages,
	"lease":         (*connection).lease,
	"link":          (*connection).link,
	"ping":          (*connection).ping,
	"profile-login": (*connection).login,
	"profile-rm":    (*connection).removeProfile,
	"profile-save":  (*connection).saveProfile,
	"profiles":      (*connection).profiles,
	"ready":         (*connection).ready,
	"release":       (*connection).release,
	"restart":       (*connection).restart,
	"screenshot":    (*connection).screenshot,
	"status":        (*connection).status,
	"stop":          (*connection).stop,
	"token-add":     (*connection).addToken,
	"token-rm":      (*connection).removeToken,
	"tokens":        (*connection).tokens,
	"ui":            (*connection).ui,
	"watch":         (*connection).watch,
}

func (c *connection) handle(ctx context.Context, line []byte) {
	if ctx.Err() != nil {
		return
	}
	m, err := wire.Parse(line)
	var body any
	switch name := m.Text("op"); {
	case err != nil:
	case name == "":
		err = protocol.Errorf(protocol.BadRequest, "op must be given, as a string")
	case ops[name] == nil:
		err = protocol.Errorf(protocol.UnknownOp, "there is no op %.40q", name)
	default:
		stop := c.sendHeartbeats()
		body, err = ops[name](c, ctx, m)
		stop()
	}
	if !errors.Is(err, errLater) {
		c.reply(m["id"], body, err)
	}
}

func (c *connection) hello(_ context.Context, m wire.Fields) (any, error) {
	if raw := m["client"]; raw != nil && raw[0] != 'n' && raw[0] != '{' && raw[0] != '[' {
		c.session.Rename(m.Text("client"))
	}
	c.heartbeats = c.heartbeats || m.True("heartbeat")
	c.releasedRun.Store(isReleasedRun(m))
	info := c.server.Broker.Info()
	return protocol.Hello{Protocol: info.Protocol, Version: info.Version, PID: info.PID, Client: c.pid, Features: features}, nil
}

func (c *connection) http(context.Context, wire.Fields) (any, error) {
	return c.server.shareHTTP(), nil
}

func (c *connection) lease(_ context.Context, m wire.Fields) (any, error) {
	request, err := m.LeaseRequest()
	if err != nil {
		return nil, err
	}
	if err := proc.CheckSession(c.server.Broker.Info().PID, c.pid); err != nil && lease.WantsDesktop(request) {
		return nil, protocol.Errorf(protocol.Unsupported, "%v", err)
	}
	request.Early = m.True("early")
	if err := m.Decode(wire.Into{"open": &request.Open, "idle_ms": &request.IdleMS}); err != nil {
		return nil, err
	}
	pending := c.session.Lease(request)
	if !request.Wait && request.WaitMS == 0 {
		return pending.Grant(c.clientCtx)
	}
	c.awaitWrites()
	id := m["id"]
	c.trackWait(&pending, id)
	c.helpers.Go(func() {
		grant, err := pending.Grant(c.clientCtx)
		c.trackWait(&pending, nil)
		c.reply(id, grant, err)
	})
	return nil, errLater
}

// trackWait records the id by which a waiting lease request can be cancelled. If id is nil, it removes the record.
func (c *connection) trackWait(pending *broker.Pending, id json.RawMessage) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if id == nil {
		delete(c.waits, pending)
		return
	}
	if c.waits == nil {
		c.waits = map[*broker.Pending]string{}
	}
	c.waits[pending] = string(id)
}

func (c *connection) cancel(_ context.Context, m wire.Fields) (any, error) {
	if m["request"] == nil {
		return nil, protocol.Errorf(protocol.BadRequest, "request must be given: the id of a lease request that waits")
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for pending, id := range c.waits {
		if id == string(m["request"]) {
			pending.Cancel()
		}
	}
	return nil, nil
}

func (c *connection) attach(ctx context.Context, m wire.Fields) (any, error) {
	id, err := c.knownLeaseOf(m)
	if err != nil {
		return nil, err
	}
	if m.True("log") {
		return c.session.AttachWithLog(ctx, id)
	}
	return c.session.Attach(ctx, id)
}

// ready answers later, so that the connection can release the lease while its desktop is still starting.
func (c *connection) ready(_ context.Context, m wire.Fields) (any, error) {
	id, err := c.knownLeaseOf(m)
	if err != nil {
		return nil, err
	}
	if !c.awaitingReady.CompareAndSwap(false, true) {
		return nil, protocol.Errorf(protocol.BadRequest, "this connection already waits for a desktop")
	}
	request := m["id"]
	c.helpers.Go(func() {
		err := c.server.Broker.AwaitDesktop(c.clientCtx, id)
		c.awaitingReady.Store(false)
		c.reply(request, nil, err)
	})
	return nil, errLater
}

func (c *connection) hold(ctx context.Context, m wire.Fields) (any, error) {
	id, idErr := c.knownLeaseOf(m)
	pid, pidErr := m.Number("pid", math.MaxInt32)
	if err := errors.Join(idErr, pidErr); err != nil {
		return nil, err
	}
	return nil, c.session.Hold(ctx, protocol.HoldRequest{Lease: int64(id), PID: int(pid), Shim: m.True("shim")})
}

func (c *connection) release(ctx context.Context, m wire.Fields) (any, error) {
	id, err := c.knownLeaseOf(m)
	if err != nil {
		return nil, err
	}
	return nil, c.session.Release(ctx, id)
}

func (c *connection) end(ctx context.Context, m wire.Fields) (any, error) {
	r, err := m.EndRequest(c.server.Broker.Named)
	if err != nil {
		return nil, err
	}
	return nil, c.server.Broker.End(ctx, r)
}

func (c *connection) status(ctx context.Context, m wire.Fields) (any, error) {
	reply, err := c.server.Broker.StatusReply(ctx)
	if err != nil {
		return nil, err
	}
	if id := m["id"]; id != nil {
		c.write(slices.Concat([]byte(`{"id":`), id, []byte(",")), reply[len("{"):])
	} else {
		c.write(reply)
	}
	return nil, errLater
}

func (c *connection) stop(_ context.Context, m wire.Fields) (any, error) {
	var force bool
	if err := m.Decode(wire.Into{"force": &force}); err != nil {
		return nil, err
	}
	remaining, err := c.server.Stop(force)
	if len(remaining) == 0 {
		return nil, err
	}
	return map[string][]string{"remaining": remaining}, err
}

func (c *connection) restart(context.Context, wire.Fields) (any, error) {
	return nil, c.server.Restart()
}

func (c *connection) watch(_ context.Context, m wire.Fields) (any, error) {
	if c.watching {
		return nil, protocol.Errorf(protocol.BadRequest, "this connection already watches")
	}
	var own *broker.Session
	if m.True("own") {
		own = c.session
	}
	watcher := c.server.Broker.Watch(own)
	c.watching = true
	c.reply(m["id"], nil, nil) // the reply must precede the first event
	c.helpers.Go(func() {
		defer watcher.Close()
		for {
			leaving := c.clientCtx.Err() != nil
			event, more := watcher.Next()
			switch {
			case event != nil:
				c.write(event.Line)
			case leaving:
				return
			default:
				select {
				case <-more:
				case <-c.clientCtx.Done():
				}
			}
		}
	})
	return nil, errLater
}
