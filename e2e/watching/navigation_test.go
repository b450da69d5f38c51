//go:build linux

package watching

import (
	"errors"
	"fmt"
	_ "image/jpeg" // the viewer's frames
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/coder/websocket"

	"github.com/offstage-dev/offstage/internal/browser/devtools"
	"github.com/offstage-dev/offstage/internal/browser/devtools/channel"
	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

// stopBetweenPages begins a navigation, and keeps it from committing until arrive is called. It blocks the old page's
// process, which the new page needs.
func (p *tab) stopBetweenPages(html string) (arrive func()) {
	p.t.Helper()
	blocked, released := make(chan struct{}, 1), make(chan struct{})
	slow := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		blocked <- struct{}{}
		<-released
	}))
	arrive = sync.OnceFunc(func() { close(released) })
	p.t.Cleanup(func() { arrive(); slow.Close() })
	p.start(fmt.Sprintf(`{ const r = new XMLHttpRequest(); r.open("GET", %q, false); r.send(); }`, slow.URL))
	rig.Await(p.t, "the page to block", func() bool { return len(blocked) > 0 })
	rig.Check(p.t, p.conn.Post(p.Context(), p.session, "Page.navigate", devtools.Params{"url": p.pageOf(html)}))
	rig.Await(p.t, "the tab to be between two pages", func() bool {
		command, err := p.conn.Send(p.Context(), p.session, "Page.getNavigationHistory", nil)
		rig.Check(p.t, err)
		return errors.Is(command.Wait(p.Context(), nil), channel.ErrBetweenPages)
	})
	return arrive
}

func TestFilmAndViewerThatBeginBetweenTwoPagesShowTheNewOne(t *testing.T) {
	w := newWorld(t)
	h := w.browser("agent", protocol.BrowserRequest{Headless: true}, filled(orange))
	arrive := h.stopBetweenPages(filled(teal))

	viewer := w.view(fmt.Sprint("lease-", h.Lease))
	var frame struct{ Time int64 }
	rig.Check(t, w.Client().Call(w.Context(), "frame", map[string]any{"lease": h.Lease, "wait_ms": 1000}, &frame))
	rig.Equal(t, "the time of a frame while there is no page to film", frame.Time, 0)
	arrive()

	w.awaitFrame(int(h.Lease), false, teal)
	for ctx, seen := w.Context(), false; !seen; {
		kind, picture, err := viewer.Read(ctx)
		rig.Check(t, err)
		seen = kind == websocket.MessageBinary && w.colourOf(string(picture)).near(teal)
	}
}

func TestBackAndReloadBetweenTwoPagesActOnTheNewOne(t *testing.T) {
	w := newWorld(t)
	h := w.browser("agent", protocol.BrowserRequest{Headless: true}, filled(orange))
	viewer := w.view(fmt.Sprint("lease-", h.Lease))
	send := func(message string) { rig.Check(t, viewer.Write(w.Context(), websocket.MessageText, []byte(message))) }
	// The viewer handles messages in order, so the error for this input shows that it has tried the message before.
	press := func(button string) {
		send(button)
		send(`{"input": {"type": "text", "text": "` + strings.Repeat("x", 100_001) + `"}}`)
		for ctx, handled := w.Context(), false; !handled; {
			_, message, err := viewer.Read(ctx)
			rig.Check(t, err)
			handled = strings.HasPrefix(string(message), `{"inputError"`)
		}
	}
	press(`{"control": true}`)

	arrive := h.stopBetweenPages("<title>second</title>")
	press(`{"method": "Page.reload"}`)
	arrive()
	h.await(`document.title + " " + performance.getEntriesByType("navigation")[0].type + " " + document.readyState`, "second reload complete")

	arrive = h.stopBetweenPages("<title>third</title>")
	press(`{"travel": -1}`)
	arrive()
	h.await(`document.title + " " + navigation.canGoForward`, "second true")
}
