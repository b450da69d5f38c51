package cdp_test

import (
	"context"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/gobwas/ws"

	"github.com/offstage-dev/offstage/internal/browser"
	"github.com/offstage-dev/offstage/internal/testing/rig"
)

// openOnDemand opens a route that gets its browser at the first connection, and returns its count of uses.
func (w *world) openOnDemand() (lent, *atomic.Int64) {
	r, uses := w.route(1), new(atomic.Int64)
	handle := r.Handle
	r.Handle, r.Surface = browser.Handle{}, "on-demand"
	r.Use = func() func() { uses.Add(1); return func() { uses.Add(-1) } }
	r.Connect = func(context.Context) (func(), error) {
		w.Switch(1, handle, "")
		return r.Use(), nil
	}
	return w.open(r), uses
}

func TestAnOnDemandBrowserIsInUseWhileSomethingIsInProgress(t *testing.T) {
	w := newWorld(t)
	l, uses := w.openOnDemand()
	client, browser := w.connect(l.WSURL, standardKey)
	for _, step := range []struct {
		command, message string
		busy             bool
	}{
		{command: `{"id":1,"method":"A"}`, busy: true},
		{command: `{"sessionId":"child","method":"B","id":22}`, busy: true},
		{message: `{"id":1,"result":{}}`, busy: true},
		{message: `{"method":"Page.loadEventFired","params":{"id":22}}`, busy: true},
		{message: `{"method":"Target.attachedToTarget","params":{"sessionId":"child"},"sessionId":"page"}`, busy: true},
		{message: `{"method":"Target.detachedFromTarget","params":{"sessionId":"page"}}`},
		{command: `not JSON`},
		{message: `{"method":"Browser.downloadWillBegin","params":{"guid":"g"}}`, busy: true},
		{message: `{"method":"Browser.downloadProgress","params":{"guid":"g","state":"inProgress"}}`, busy: true},
		{message: `{"method":"Browser.downloadProgress","params":{"guid":"g","state":"canceled"}}`},
		{command: `{"id":3,"method":"C"}`, busy: true},
	} {
		if step.command != "" {
			client.send(ws.OpText, true, step.command)
			browser.receive(ws.OpText)
		} else {
			browser.send(ws.OpText, true, step.message)
			rig.Equal(t, "the message that the client gets", client.receive(ws.OpText), step.message)
		}
		browser.send(ws.OpPing, true, "") // once this arrives, the gateway has finished with the last message
		client.receive(ws.OpPing)
		rig.Equal(t, "whether it is in use after "+step.command+step.message, uses.Load() > 0, step.busy)
	}
	_ = client.conn.Close()
	rig.Await(t, "the use to end with the connection", func() bool { return uses.Load() == 0 })
}

func TestParkingDisconnectsClientsAndKeepsTheAddresses(t *testing.T) {
	w := newWorld(t)
	l, _ := w.openOnDemand()
	client, far := w.connect(l.WSURL, standardKey)
	w.Switch(1, browser.Handle{}, "it is parked")
	rig.Equal(t, "the reason", client.expectClose(ws.StatusGoingAway), "it is parked")
	far.expectEnd()
	w.expect(http.StatusOK, http.MethodGet, l.bare+"/json/list")
	_, far = w.connect(l.onMain+"/devtools/browser/an-earlier-id", standardKey)
	rig.Equal(t, "the browser's socket", far.path, "/devtools/browser/real-id")
}
