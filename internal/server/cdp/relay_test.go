package cdp_test

import (
	"strings"
	"testing"

	"github.com/gobwas/ws"

	"github.com/offstage-dev/offstage/internal/testing/rig"
)

func connected(t *testing.T) (client, browser socket) {
	t.Helper()
	w := newWorld(t)
	return w.connect(w.open(w.route(1)).WSURL, standardKey)
}

func TestEachSocketPathLeadsToItsTarget(t *testing.T) {
	w := newWorld(t)
	l := w.open(w.route(1))
	for address, want := range map[string]string{
		l.WSURL: "/devtools/browser/real-id", l.CDPURL: "/devtools/browser/real-id", l.bare + "/devtools/page/P1": "/devtools/page/P1",
	} {
		_, browser := w.connect(address, standardKey)
		rig.Equal(t, "the browser's path for "+address, browser.path, want)
	}
}

// ChromeDriver and go-rod do not join fragments.
func TestAReplyOfAnySizeArrivesAsOneFrame(t *testing.T) {
	client, browser := connected(t)
	const buffer = 256 << 10 // the gateway's
	for _, size := range []int{0, 125, 126, 65535, 65536, buffer - 1, buffer, buffer + 1, 20 << 20} {
		reply, sent := strings.Repeat("0123456", size/7+1)[:size], make(chan struct{})
		go func() { defer close(sent); browser.send(ws.OpText, true, reply) }()
		if got := client.receive(ws.OpText); got != reply {
			t.Errorf("a reply of %d bytes was changed, and has %d", size, len(got))
		}
		<-sent
	}
}

// Chromium does not join fragments either.
func TestACommandsFragmentsAreJoinedAndPingsPassBetweenThem(t *testing.T) {
	client, browser := connected(t)
	ping := func(text string) {
		client.send(ws.OpPing, true, text)
		browser.send(ws.OpPong, true, browser.receive(ws.OpPing))
		rig.Equal(t, "the answer to a ping", client.receive(ws.OpPong), text)
	}
	ping("alone")
	client.send(ws.OpText, false, "first ")
	ping("between fragments")
	middle := strings.Repeat("x", 5<<20)
	client.send(ws.OpContinuation, false, middle)
	client.send(ws.OpContinuation, true, " last")
	rig.Equal(t, "whether the command is whole", browser.receive(ws.OpText) == "first "+middle+" last", true)
}

func TestAClientsCloseFrameIsAnswered(t *testing.T) {
	client, browser := connected(t)
	client.send(ws.OpClose, true, "")
	client.expectClose(ws.StatusNormalClosure)
	browser.expectEnd()
}

func TestAFragmentWithNoBeginningIsAProtocolError(t *testing.T) {
	client, browser := connected(t)
	client.send(ws.OpContinuation, true, "")
	client.expectClose(ws.StatusProtocolError)
	browser.expectEnd()
}

func TestBrowserCloseDisconnectsTheClientAndNeverReachesTheBrowser(t *testing.T) {
	client, browser := connected(t)
	const mention = `{"id":1,"method":"Runtime.evaluate","params":{"expression":"'Browser.close'"}}`
	client.send(ws.OpText, true, mention)
	rig.Equal(t, "a command that only mentions it", browser.receive(ws.OpText), mention)

	client.send(ws.OpText, true, `{"id":2,"method":"Browser.close","sessionId":"S"}`)
	rig.Equal(t, "the reply", client.receive(ws.OpText), `{"id":2,"sessionId":"S","result":{}}`)
	client.expectClose(ws.StatusNormalClosure)
	browser.expectEnd()
}

func TestAClientIsDisconnectedWhenTheBrowserHangsUp(t *testing.T) {
	client, browser := connected(t)
	browser.send(ws.OpText, true, "last event")
	rig.Check(t, browser.conn.Close())
	rig.Equal(t, "the last event", client.receive(ws.OpText), "last event")
	client.expectClose(ws.StatusNormalClosure)
}
