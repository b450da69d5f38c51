package hub

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"
)

// world is a hub whose browser is played by the test. e2e/browser compares a hub with a real browser's port.
type world struct {
	t        *testing.T
	hub      *Hub
	commands *bufio.Reader
	replies  net.Conn
}

type sentCommand struct {
	ID                int
	Method, SessionID string
	Params            map[string]any
}

func pipe(t *testing.T) (ours, theirs net.Conn) {
	ours, theirs = net.Pipe() // it has no buffer, so a peer that does not read blocks the first write
	_ = ours.SetDeadline(time.Now().Add(5 * time.Minute))
	t.Cleanup(func() { _ = ours.Close() })
	return ours, theirs
}

func newWorld(t *testing.T) *world {
	commands, to := pipe(t)
	replies, from := pipe(t)
	w := &world{t: t, commands: bufio.NewReader(commands), replies: replies}
	made := make(chan *Hub)
	go func() { made <- New(from, to) }()
	w.expect("Target.setDiscoverTargets")
	w.hub = <-made
	return w
}

func (w *world) check(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) equal(what string, got, want any) {
	w.t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		w.t.Fatalf("%s: got %.300v, want %.300v", what, got, want)
	}
}

// expect reads the next command that reaches the browser.
func (w *world) expect(method string) (c sentCommand) {
	w.t.Helper()
	text, err := w.commands.ReadBytes(0)
	w.check(err)
	w.check(json.Unmarshal(text[:len(text)-1], &c))
	w.equal("the browser's next command", c.Method, method)
	return c
}

func (w *world) emit(format string, args ...any) {
	w.t.Helper()
	_, err := fmt.Fprintf(w.replies, format+"\x00", args...)
	w.check(err)
}

type peer struct {
	*world
	conn   net.Conn
	recent []string
}

// connect connects a client, which gets the given session. If that is "", the client is a shared one.
func (w *world) connect(target, session string) *peer {
	w.t.Helper()
	conn, served := pipe(w.t)
	go w.hub.Serve(served)
	p, opened := &peer{world: w, conn: conn}, make(chan error)
	go func() {
		answer, err := Open(conn, Request{Target: target, Shared: session == ""})
		p.recent = answer.Recent
		opened <- err
	}()
	if session != "" {
		c := w.expect(map[bool]string{true: "Target.attachToBrowserTarget", false: "Target.attachToTarget"}[target == ""])
		w.emit(`{"method":"Target.attachedToTarget","params":{"sessionId":%q,"targetInfo":{"targetId":%q}}}`, session, target)
		w.emit(`{"id":%d,"result":{"sessionId":%q}}`, c.ID, session)
	}
	w.check(<-opened)
	return p
}

func (p *peer) send(text string) { p.t.Helper(); p.check(Write(p.conn, []byte(text))) }

func (p *peer) receive(want string) {
	p.t.Helper()
	text, err := Read(p.conn, maxUnread)
	p.check(err)
	p.equal("a client's next message", string(text), want)
}

func (p *peer) expectEnd() {
	p.t.Helper()
	_, err := Read(p.conn, maxUnread)
	p.equal("the error at the end", err, io.EOF)
}

func TestClientsThatUseTheSameIDGetTheirOwnReplies(t *testing.T) {
	w := newWorld(t)
	a, b := w.connect("", "A"), w.connect("P", "B")
	a.send(`{"id":7,"method":"a","params":{"sessionId":"B"}}`)
	first := w.expect("a")
	b.send(` { "method": "b", "sessionId": "", "id": 7.0 } `)
	second := w.expect("b")
	w.equal("the sessions", []any{first.SessionID, first.Params["sessionId"], second.SessionID}, "[A B B]")

	w.emit(`{"id":%d,"error":{"code":-32001}}`, second.ID) // such an error names no session
	w.emit(`{"id":%d,"result":{"x":1,"sessionId":"B"},"sessionId":"A"}`, first.ID)
	a.receive(`{"id":7,"result":{"x":1,"sessionId":"B"}}`)
	b.receive(`{"id":7,"error":{"code":-32001}}`)
}

func TestASessionBelongsToTheClientThatAttachedIt(t *testing.T) {
	w := newWorld(t)
	a, b := w.connect("", "A"), w.connect("", "B")
	const refused = `{"id":1,"error":{"code":-32001,"message":"Session with given id not found."}}`
	w.emit(`{"method":"Target.attachedToTarget","params":{"sessionId":"C"},"sessionId":"A"}`)
	a.receive(`{"method":"Target.attachedToTarget","params":{"sessionId":"C"}}`)
	below := `{"method":"Target.attachedToTarget","params":{"url":"` + strings.Repeat("x", 3*chunkSize) + `","sessionId":"D"},"sessionId":"C"}`
	w.emit("%s", below)
	a.receive(below)
	b.send(`{"id":1,"method":"x","sessionId":"D"}`)
	b.receive(refused)
	a.send(`{"id":1,"method":"x","sessionId":"D"}`)
	w.equal("the session", w.expect("x").SessionID, "D")

	w.emit(`{"method":"Target.detachedFromTarget","params":{"sessionId":"C"},"sessionId":"A"}`)
	a.receive(`{"method":"Target.detachedFromTarget","params":{"sessionId":"C"}}`)
	a.send(`{"id":1,"method":"x","sessionId":"D"}`)
	a.receive(refused)

	w.check(a.conn.Close())
	w.equal("the session that is detached", w.expect("Target.detachFromTarget").Params["sessionId"], "A")
	w.hub.mu.Lock()
	defer w.hub.mu.Unlock()
	w.equal("the sessions and commands that are remembered", []int{len(w.hub.sessions), len(w.hub.pending)}, "[1 0]")
}

func TestAMessageMayEndAnywhereInAChunk(t *testing.T) {
	w := newWorld(t)
	a := w.connect("", "A")
	for size := chunkSize - 60; size < chunkSize+tailSize; size++ {
		body := `{"method":"e","params":"` + strings.Repeat("x", size) + `"`
		w.emit(`%s,"sessionId":"A"}`, body)
		a.receive(body + "}")
	}
}

func TestACommandCannotSmuggleASecondOntoThePipe(t *testing.T) {
	w := newWorld(t)
	a := w.connect("", "A")
	a.send("{}\x00" + `{"id":1,"method":"Browser.close"}`)
	a.receive(`{"error":{"code":-32700,"message":"JSON: invalid token at position 2"}}`)
	_, err := a.conn.Write([]byte{0xff, 0xff, 0xff, 0xff}) // a length beyond MaxCommand
	w.check(err)
	a.expectEnd()
	w.expect("Target.detachFromTarget")
}

func TestAClientThatStopsReadingDelaysNobodyAndIsCutOffAtTheLimit(t *testing.T) {
	w := newWorld(t)
	stalled, other := w.connect("", "A"), w.connect("", "B")
	event := []byte(`{"method":"e","params":"` + strings.Repeat("x", 1<<20) + `","sessionId":"A"}` + "\x00")
	for i := range maxUnread>>20 + 2 {
		_, err := w.replies.Write(event)
		w.check(err)
		w.emit(`{"method":"e","params":%d,"sessionId":"B"}`, i)
		other.receive(fmt.Sprintf(`{"method":"e","params":%d}`, i))
	}
	w.equal("the session that is detached", w.expect("Target.detachFromTarget").Params["sessionId"], "A")
	stalled.expectEnd()
}

func TestAConnectionEndsWithItsPageOrItsBrowser(t *testing.T) {
	w := newWorld(t)
	page, browser := w.connect("P", "A"), w.connect("", "B")
	w.emit(`{"method":"Target.detachedFromTarget","params":{"sessionId":"A"}}`)
	page.receive(`{"method":"Inspector.detached","params":{"reason":"target_closed"}}`)
	page.expectEnd()

	w.emit(`{"method":"last","sessionId":"B"}`)
	w.check(w.replies.Close())
	browser.receive(`{"method":"last"}`)
	browser.expectEnd()
	<-w.hub.Done()
}

func TestPagesAreListedByWhenTheyWereOpenedOrActivated(t *testing.T) {
	w := newWorld(t)
	for _, id := range []string{"P", "Q", "R", "S"} {
		w.emit(`{"method":"Target.targetCreated","params":{"targetInfo":{"targetId":%q}}}`, id)
	}
	w.emit(`{"method":"Target.targetDestroyed","params":{"targetId":"R"}}`)
	page := w.connect("P", "A")
	w.equal("the order", page.recent, "[S Q P]")
	page.send(`{"id":1,"method":"Target.activateTarget","params":{"targetId":"Q"}}`)
	w.expect("Target.activateTarget")
	page.send(`{"id":2,"method":"Page.bringToFront"}`)
	w.expect("Page.bringToFront")
	w.equal("the order", w.connect("", "").recent, "[P Q S]")
}
