package cdp_test

import (
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/gobwas/ws"

	"github.com/offstage-dev/offstage/internal/testing/rig"
)

func TestTheBrokerIsToldBeforeTheBrowserClosesTabs(t *testing.T) {
	w := newWorld(t)
	var told, want atomic.Int32
	route := w.route(1)
	route.BeforeClosing = func() { told.Add(1) }
	l := w.open(route)
	client, browser := w.connect(l.WSURL, standardKey)
	for method, closes := range map[string]int32{"Target.closeTarget": 1, "Target.disposeBrowserContext": 1, "Page.close": 1, "Page.navigate": 0} {
		client.send(ws.OpText, true, `{"id":1,"method":"`+method+`"}`)
		browser.receive(ws.OpText)
		rig.Equal(t, "the calls once the browser has "+method, told.Load(), want.Add(closes))
	}
	w.expect(http.StatusNotFound, http.MethodGet, l.CDPURL+"/json/close/P9")
	rig.Equal(t, "the calls after /json/close", told.Load(), want.Add(1))
	rig.Check(t, client.conn.Close())
	browser.expectEnd()
	rig.Equal(t, "the calls once the browser knows that the client has left", told.Load(), want.Add(1))
}
