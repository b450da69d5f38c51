package hub

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
)

// Chromium writes a reply's id first, an event's method first, and the session last. So the hub routes a message by its
// two ends, and parses only the few events that it tracks.

const (
	// chunkSize is the size of the parts in which a long message is kept, so that it is never copied as it grows.
	chunkSize = 64 << 10
	// tailSize is enough for the member that names a message's session.
	tailSize = 128

	replyStart, eventStart, sessionStart = `{"id":`, `{"method":"`, `,"sessionId":"`
)

// These are the events that the hub tracks.
const (
	attached, detached = "Target.attachedToTarget", "Target.detachedFromTarget"
	created, destroyed = "Target.targetCreated", "Target.targetDestroyed"
)

// message is one message from the browser. Its first and last parts are long enough to hold its two ends.
type message struct {
	parts [][]byte
	// incomplete means that the message was longer than maxUnread, and its middle has been discarded.
	incomplete bool
}

type event struct {
	Method string
	Params struct {
		SessionID, TargetID string
		TargetInfo          struct{ TargetID string }
	}
}

func whole(text string) message { return message{parts: [][]byte{[]byte(text)}} }

// readMessage reads up to the NUL that ends a message.
func readMessage(in *bufio.Reader) (m message, _ error) {
	for {
		part, err := in.ReadSlice(0)
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return m, err
		}
		part = bytes.TrimSuffix(part, []byte{0})
		switch last := len(m.parts) - 1; {
		case last >= 0 && len(part) < tailSize:
			m.parts[last] = append(m.parts[last], part...)
		case last >= maxUnread/chunkSize:
			m.parts[last], m.incomplete = append(m.parts[last][:0], part...), true
		default:
			m.parts = append(m.parts, bytes.Clone(part))
		}
		if err == nil {
			return m, nil
		}
	}
}

func (m message) size() (size int) {
	for _, part := range m.parts {
		size += len(part)
	}
	return size
}

// id returns the id of a reply.
func (m message) id() (id int32, isReply bool) {
	rest, isReply := bytes.CutPrefix(m.parts[0], []byte(replyStart))
	if !isReply {
		return 0, false
	}
	digits, _, _ := bytes.Cut(rest, []byte(","))
	number, err := strconv.ParseInt(string(digits), 10, 32)
	return int32(number), err == nil
}

// setID replaces the id of a reply.
func (m *message) setID(id int32) {
	m.parts[0] = m.parts[0][bytes.IndexByte(m.parts[0], ','):]
	m.parts = slices.Insert(m.parts, 0, strconv.AppendInt([]byte(replyStart), int64(id), 10))
}

// session returns the session in which the message came, or "" for the root session. A session that is only mentioned
// in the parameters does not count, because a message with those at its end has two closing braces.
func (m message) session() string {
	last := m.parts[len(m.parts)-1]
	tail, endsInString := bytes.CutSuffix(last[max(0, len(last)-tailSize):], []byte(`"}`))
	at := bytes.LastIndex(tail, []byte(sessionStart))
	if !endsInString || at < 0 {
		return ""
	}
	return string(tail[at+len(sessionStart):])
}

// removeSession removes the session from a message that has one.
func (m *message) removeSession() {
	last := &m.parts[len(m.parts)-1]
	*last = append((*last)[:bytes.LastIndex(*last, []byte(sessionStart))], '}')
}

// trackedEvent parses the message if it is an event that the hub tracks, and otherwise returns an empty event.
func (m message) trackedEvent() (e event) {
	if rest, isEvent := bytes.CutPrefix(m.parts[0], []byte(eventStart)); isEvent {
		switch method, _, _ := bytes.Cut(rest, []byte(`"`)); string(method) {
		case attached, detached, created, destroyed:
			_ = json.Unmarshal(bytes.Join(m.parts, nil), &e)
		}
	}
	return e
}
