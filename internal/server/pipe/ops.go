package pipe

import (
	"context"
	"encoding/json"
	"errors"
	"math"

	"github.com/offstage-dev/offstage/internal/broker"
	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/internal/server/wire"
	"github.com/offstage-dev/offstage/protocol"
)

// features names what this broker has beyond tbbroker's protocol.
var features = []string{"attach", "browser", "cancel", "end", "env", "http", "ports", "priority", "profiles", "restart", "screenshot", "ui", "watch"}

// errLater is an op's way to say that it will reply by itself.
var errLater = errors.New("the reply comes later")

const maxLeaseID = 1 << 53

var ops = map[string]func(*connection, context.Context, wire.Members) (any, error){
	"attach":        (*connection).attach,
	"cancel":        (*connection).cancel,
	"end":           (*connection).end,
	"hello":         (*connection).hello,
	"hold":          (*connection).hold,
	"http":          (*connection).http,
	"lease":         (*connection).lease,
	"profile-login": (*connection).login,
	"profile-rm":    (*connection).removeProfile,
	"profiles":      (*connection).profiles,
	"release":       (*connection).release,
	"restart":       (*connection).restart,
	"screenshot":    (*connection).screenshot,
	"status":        (*connection).status,
	"stop":          (*connection).stop,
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
		body, err = ops[name](c, ctx, m)
	}
	if !errors.Is(err, errLater) {
		c.reply(m["id"], body, err)
	}
}

func (c *connection) hello(_ context.Context, m wire.Members) (any, error) {
	if raw := m["client"]; raw != nil && raw[0] != 'n' && raw[0] != '{' && raw[0] != '[' {
		c.session.Rename(m.Text("client"))
	}
	info := c.server.Broker.Info()
	return protocol.Hello{Protocol: info.Protocol, Version: info.Version, PID: info.PID, Client: c.pid, Features: features}, nil
}

func (c *connection) http(context.Context, wire.Members) (any, error) { return c.server.HTTP, nil }

func (c *connection) lease(_ context.Context, m wire.Members) (any, error) {
	request, err := m.LeaseRequest()
	if err != nil {
		return nil, err
	}
	pending := c.session.Lease(request)
	if !request.Wait && request.WaitMS == 0 {
		return pending.Grant(c.present)
	}
	id := m["id"]
	c.trackWait(&pending, id)
	c.helpers.Go(func() {
		grant, err := pending.Grant(c.present)
		c.trackWait(&pending, nil)
		c.reply(id, grant, err)
	})
	return nil, errLater
}

// trackWait notes the id by which a waiting lease can be cancelled, or with none, forgets it.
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

func (c *connection) cancel(_ context.Context, m wire.Members) (any, error) {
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

func (c *connection) attach(ctx context.Context, m wire.Members) (any, error) {
	id, err := m.Number("lease", maxLeaseID)
	if err != nil {
		return nil, err
	}
	return c.session.Attach(ctx, lease.ID(id))
}

func (c *connection) hold(ctx context.Context, m wire.Members) (any, error) {
	id, idErr := m.Number("lease", maxLeaseID)
	pid, pidErr := m.Number("pid", math.MaxInt32)
	if err := errors.Join(idErr, pidErr); err != nil {
		return nil, err
	}
	return nil, c.session.Hold(ctx, protocol.HoldRequest{Lease: id, PID: int(pid), Shim: m.True("shim")})
}

func (c *connection) release(ctx context.Context, m wire.Members) (any, error) {
	id, err := m.Number("lease", maxLeaseID)
	if err != nil {
		return nil, err
	}
	return nil, c.session.Release(ctx, lease.ID(id))
}

func (c *connection) end(ctx context.Context, m wire.Members) (any, error) {
	r, err := m.EndRequest()
	if err != nil {
		return nil, err
	}
	return nil, c.server.Broker.End(ctx, r)
}

func (c *connection) status(ctx context.Context, _ wire.Members) (any, error) {
	return c.server.Broker.Status(ctx)
}

func (c *connection) stop(context.Context, wire.Members) (any, error) {
	return nil, c.server.Stop()
}

func (c *connection) restart(context.Context, wire.Members) (any, error) {
	return nil, c.server.Restart()
}

func (c *connection) watch(_ context.Context, m wire.Members) (any, error) {
	if c.watching {
		return nil, protocol.Errorf(protocol.BadRequest, "this connection already watches")
	}
	var own *broker.Session
	if m.True("own") {
		own = c.session
	}
	watcher := c.server.Broker.Watch(own)
	c.watching = true
	c.reply(m["id"], nil, nil) // before the first event
	c.helpers.Go(func() {
		defer watcher.Close()
		for c.present.Err() == nil || len(watcher.Events) > 0 {
			select {
			case event := <-watcher.Events:
				c.write(wire.Line(event))
			case <-c.present.Done():
			}
		}
	})
	return nil, errLater
}
