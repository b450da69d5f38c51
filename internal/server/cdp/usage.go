package cdp

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/gobwas/ws"
)

// usage follows the commands and downloads that are in progress on one connection to an on-demand lease's browser.
// The browser counts as in use while there are any. A nil usage does nothing.
type usage struct {
	use func() (done func())

	mu        sync.Mutex
	done      func() // nil while nothing is in progress
	closed    bool
	commands  map[int64][]string // the sessions in which each id is unanswered
	downloads map[string]string  // the session that reported each download
	parents   map[string]string  // the session through which each session was attached
}

// newUsage takes over the use that began with the connection.
func newUsage(use func() (done func()), done func()) *usage {
	return &usage{use: use, done: done, commands: map[int64][]string{}, downloads: map[string]string{}, parents: map[string]string{}}
}

// update makes a change, and then begins or ends the use to match what is in progress.
func (u *usage) update(change func()) {
	if u == nil {
		return
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	change()
	switch busy := !u.closed && len(u.commands)+len(u.downloads) > 0; {
	case busy && u.done == nil:
		u.done = u.use()
	case !busy && u.done != nil:
		u.done()
		u.done = nil
	}
}

// connected ends the use that began with the connection.
func (u *usage) connected() { u.update(func() {}) }

func (u *usage) close() { u.update(func() { u.closed = true }) }

// sent records a message from the client.
func (u *usage) sent(message []byte) {
	if u == nil {
		return
	}
	var command struct {
		ID        *int64
		SessionID string
	}
	if json.Unmarshal(message, &command) == nil && command.ID != nil { // otherwise no reply will have an id
		u.update(func() { u.commands[*command.ID] = append(u.commands[*command.ID], command.SessionID) })
	}
}

// Chromium writes a reply's id first, and an event's method first, so the start of a message says whether it matters.
const (
	replyStart = `{"id":`
	peekSize   = 48
)

var trackedEvents = []string{"Target.attachedToTarget", "Target.detachedFromTarget", "Browser.download", "Page.download"}

// received records a frame from the browser, without consuming its payload. The caller must call the returned function
// once it has forwarded the frame, so that the browser is not parked in the middle of a long reply.
func (u *usage) received(header ws.Header, from *socket) (forwarded func()) {
	if u == nil || header.OpCode != ws.OpText {
		return func() {}
	}
	start, _ := from.Peek(int(min(header.Length, peekSize)))
	if rest, isReply := bytes.CutPrefix(start, []byte(replyStart)); isReply {
		number, _, _ := bytes.Cut(rest, []byte(","))
		id, _ := strconv.ParseInt(string(number), 10, 64)
		return func() { u.update(func() { u.answered(id) }) }
	}
	if slices.ContainsFunc(trackedEvents, func(name string) bool { return bytes.Contains(start, []byte(name)) }) {
		message, _ := from.Peek(int(min(header.Length, bufferSize)))
		u.update(func() { u.notice(message) })
	}
	return func() {}
}

func (u *usage) answered(id int64) {
	if sessions := u.commands[id]; len(sessions) > 1 {
		u.commands[id] = sessions[:len(sessions)-1]
	} else {
		delete(u.commands, id)
	}
}

func (u *usage) notice(message []byte) {
	var event struct {
		Method, SessionID string
		Params            struct{ SessionID, GUID, State string }
	}
	switch err := json.Unmarshal(message, &event); {
	case err != nil:
	case event.Method == "Target.attachedToTarget":
		u.parents[event.Params.SessionID] = event.SessionID
	case event.Method == "Target.detachedFromTarget":
		u.detached(event.Params.SessionID)
	case strings.HasSuffix(event.Method, "WillBegin") || event.Params.State == "inProgress":
		u.downloads[event.Params.GUID] = event.SessionID
	default:
		delete(u.downloads, event.Params.GUID)
	}
}

// detached forgets a session and those below it, because Chromium will not answer their commands.
func (u *usage) detached(session string) {
	delete(u.parents, session)
	maps.DeleteFunc(u.downloads, func(_, in string) bool { return in == session })
	for id, sessions := range u.commands {
		if u.commands[id] = slices.DeleteFunc(sessions, func(in string) bool { return in == session }); len(u.commands[id]) == 0 {
			delete(u.commands, id)
		}
	}
	for child, parent := range u.parents {
		if parent == session {
			u.detached(child)
		}
	}
}
