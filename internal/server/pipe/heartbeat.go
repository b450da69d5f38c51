package pipe

import (
	"context"
	"time"

	"github.com/offstage-dev/offstage/internal/server/wire"
)

// heartbeatInterval is how often the broker sends a heartbeat during a slow op.
const heartbeatInterval = 2 * time.Second

// ping answers once the broker's loop has run, which shows a queued client that the broker is not frozen.
func (c *connection) ping(context.Context, wire.Fields) (any, error) {
	return nil, c.server.Broker.Ping()
}

// sendHeartbeats sends heartbeats until stop is called, if the client asked for them in its hello. They are
// needed because requests are handled in order, so a ping cannot be answered while a slow op runs.
func (c *connection) sendHeartbeats() (stop func()) {
	if !c.heartbeats {
		return func() {}
	}
	stopped := make(chan struct{})
	timer := time.AfterFunc(heartbeatInterval, func() {
		for {
			_ = c.server.Broker.Ping() // this fails only while the broker is closing, which also shows that it is not frozen
			c.write([]byte(`{"heartbeat":true}` + "\n"))
			select {
			case <-stopped:
				return
			case <-time.After(heartbeatInterval):
			}
		}
	})
	return func() { timer.Stop(); close(stopped) }
}
