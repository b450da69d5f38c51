// Package wire reads the JSON requests that the pipe and the HTTP API share.
package wire

import (
	"bytes"
	"encoding/json"
	"errors"
	"math"
	"strconv"

	"github.com/offstage-dev/offstage/protocol"
)

// Members are a JSON object's, not yet decoded. Unlike a struct's fields their
// names are case-sensitive, and each is checked only if it is used.
type Members map[string]json.RawMessage

// Parse reads one JSON object. Invalid UTF-8 is replaced, not refused.
func Parse(text []byte) (Members, error) {
	var m Members
	err := json.Unmarshal(bytes.ToValidUTF8(text, []byte("\ufffd")), &m)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, protocol.Errorf(protocol.BadRequest, "the request is not JSON: %v, at byte %d", syntax, syntax.Offset)
	}
	if err != nil || m == nil {
		return nil, protocol.Errorf(protocol.BadRequest, "the request is not a JSON object")
	}
	return m, nil
}

// True is how protocol 1 reads a bool: anything but true is false.
func (m Members) True(name string) bool { return string(m[name]) == "true" }

// Text is how protocol 1 reads a string: anything else is empty.
func (m Members) Text(name string) string {
	var s string
	_ = json.Unmarshal(m[name], &s)
	return s
}

// Number is how protocol 1 reads a required id or pid: any number, rounded. One
// too large to name anything becomes -1, which names nothing either.
func (m Members) Number(name string, most int64) (int64, error) {
	f, err := strconv.ParseFloat(string(m[name]), 64)
	if errors.Is(err, strconv.ErrSyntax) {
		return 0, protocol.Errorf(protocol.BadRequest, "%s must be given, as a number", name)
	}
	if f = math.RoundToEven(f); math.Abs(f) > float64(most) {
		return -1, nil
	}
	return int64(f), nil
}

// Into names where each optional member goes. One that is absent or null is left alone.
type Into map[string]any

// Decode reads optional members strictly: one of the wrong type is an error.
func (m Members) Decode(into Into) error {
	for name, target := range into {
		if raw, ok := m[name]; ok && json.Unmarshal(raw, target) != nil {
			return protocol.Errorf(protocol.BadRequest, "%s must be %s, not %.40s", name, kindOf(target), raw)
		}
	}
	return nil
}

func kindOf(target any) string {
	switch target.(type) {
	case *bool, **bool:
		return "true or false"
	case *int, *int64, **int64:
		return "a whole number"
	case *Members:
		return "an object"
	}
	return "a string"
}

// LeaseRequest reads the members of a request for a lease.
func (m Members) LeaseRequest() (protocol.LeaseRequest, error) {
	r := protocol.LeaseRequest{Tag: m.Text("tag"), Wait: m.True("wait")}
	var browser Members
	err := m.Decode(Into{
		"desktop": &r.Desktop, "screen": &r.Screen, "wm": &r.WM, "any_slot": &r.AnySlot, "ports": &r.Ports,
		"log": &r.Log, "wait_ms": &r.WaitMS, "priority": &r.Priority, "browser": &browser,
	})
	if m.True("port") && r.Ports == 0 {
		r.Ports = 1
	}
	if err == nil && browser != nil {
		b := &protocol.BrowserRequest{}
		r.Browser, err = b, browser.Decode(Into{"profile": &b.Profile, "copy": &b.Copy, "headless": &b.Headless, "retain": &b.Retain})
	}
	return r, err
}

// EndRequest reads the members of a request to take something back.
func (m Members) EndRequest() (r protocol.EndRequest, err error) {
	err = m.Decode(Into{"lease": &r.Lease, "slot": &r.Slot, "surface": &r.Surface, "idle": &r.Idle})
	return r, err
}

// Refusal gives any error the protocol's shape.
func Refusal(err error) *protocol.Error {
	if refusal, ok := errors.AsType[*protocol.Error](err); ok {
		return refusal
	}
	return protocol.Errorf(protocol.Unavailable, "%v", err)
}

// Reply spells a reply as one line: id if there is one, ok, then the members of body or of err.
func Reply(id json.RawMessage, body any, err error) []byte {
	line := []byte("{")
	if id != nil {
		line = append(append(append(line, `"id":`...), id...), ',')
	}
	line = strconv.AppendBool(append(line, `"ok":`...), err == nil)
	if err != nil {
		body = Refusal(err)
	}
	if body == nil {
		return append(line, "}\n"...)
	}
	return append(append(line, ','), Line(body)[1:]...)
}

// Line spells a value of ours as compact JSON and a line feed.
func Line(value any) []byte {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic("bug: a reply cannot be spelt as JSON: " + err.Error())
	}
	return line.Bytes()
}
