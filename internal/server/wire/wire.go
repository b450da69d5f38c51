// Package wire reads the JSON requests that the pipe and the HTTP API share.
package wire

import (
	"bytes"
	"encoding/json"
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/offstage-dev/offstage/internal/lease"
	"github.com/offstage-dev/offstage/internal/util/text"
	"github.com/offstage-dev/offstage/protocol"
)

// Fields holds the undecoded fields of a JSON object. Unlike when decoding into a struct, names are
// case-sensitive, and a field is checked only if it is used.
type Fields map[string]json.RawMessage

// Parse reads one JSON object. Invalid UTF-8 is replaced, not refused.
func Parse(data []byte) (Fields, error) {
	var m Fields
	err := json.Unmarshal(bytes.ToValidUTF8(data, []byte("\ufffd")), &m)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, protocol.Errorf(protocol.BadRequest, "the request is not JSON: %v, at byte %d", syntax, syntax.Offset)
	}
	if err != nil || m == nil {
		return nil, protocol.Errorf(protocol.BadRequest, "the request is not a JSON object")
	}
	return m, nil
}

// True reads a boolean field by the rules of protocol 1: any value other than true is false.
func (m Fields) True(name string) bool { return string(m[name]) == "true" }

// Text reads a string field by the rules of protocol 1: a value of any other type is treated as "".
func (m Fields) Text(name string) string {
	var s string
	_ = json.Unmarshal(m[name], &s)
	return s
}

// Number reads a required id or pid by the rules of protocol 1: any number is accepted, and rounded. If its
// magnitude exceeds limit, Number returns -1, which is never a valid id or pid.
func (m Fields) Number(name string, limit int64) (int64, error) {
	f, err := strconv.ParseFloat(string(m[name]), 64)
	if errors.Is(err, strconv.ErrSyntax) {
		return 0, protocol.Errorf(protocol.BadRequest, "%s must be given, as a number", name)
	}
	if f = math.RoundToEven(f); math.Abs(f) > float64(limit) {
		return -1, nil
	}
	return int64(f), nil
}

// Into maps the names of optional fields to pointers to decode them into. An absent or null field leaves its
// target unchanged.
type Into map[string]any

// Decode reads optional fields strictly: a field of the wrong type is an error.
func (m Fields) Decode(into Into) error {
	for name, target := range into {
		if raw, ok := m[name]; ok && json.Unmarshal(raw, target) != nil {
			if name == "proxy" || name == "env" { // these may contain a password
				return protocol.Errorf(protocol.BadRequest, "%s must be %s", name, kindOf(target))
			}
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
	case *float64:
		return "a number"
	case *protocol.BrowserEnv:
		return "an object of strings"
	case *[]int64:
		return "a list of whole numbers"
	case **[]string:
		return "a list of strings"
	case *Fields:
		return "an object"
	}
	return "a string"
}

// LeaseRequest reads the fields of a lease request.
func (m Fields) LeaseRequest() (protocol.LeaseRequest, error) {
	r := protocol.LeaseRequest{Tag: m.Text("tag"), Wait: m.True("wait")}
	var browser Fields
	err := m.Decode(Into{
		"desktop": &r.Desktop, "screen": &r.Screen, "wm": &r.WM, "any_slot": &r.AnySlot, "ports": &r.Ports,
		"log": &r.Log, "wait_ms": &r.WaitMS, "priority": &r.Priority, "browser": &browser, "clear": &r.Clear,
		"ref": &r.Ref, "place": &r.Place, "name": &r.Name, "folder": &r.Folder,
		"dpi": &r.DPI, "stable_ports": &r.StablePorts,
		"desktop_kind": &r.DesktopKind, "scale": &r.Scale,
	})
	if m.True("port") && r.Ports == 0 {
		r.Ports = 1
	}
	if err == nil && browser != nil {
		r.Browser, err = browser.browserRequest()
	}
	return r, err
}

// LeaseName returns the lease field if it could be a lease's name, and otherwise "".
func (m Fields) LeaseName() string {
	if name := m.Text("lease"); strings.Trim(name, "0123456789") != "" {
		return name
	}
	return ""
}

// EndRequest reads the fields of an end request. It calls named to find a lease that is given by name.
func (m Fields) EndRequest(named func(string) (lease.ID, error)) (r protocol.EndRequest, err error) {
	fields := Into{"lease": &r.Lease, "slot": &r.Slot, "surface": &r.Surface, "idle": &r.Idle}
	if id, err := named(m.LeaseName()); err == nil {
		r.Lease = int64(id)
		delete(fields, "lease")
	}
	err = m.Decode(fields)
	return r, err
}

// User reads the fields of a request to add a user.
func (m Fields) User() (u protocol.User, err error) {
	err = m.Decode(Into{"name": &u.Name, "admin": &u.Admin, "browsers": &u.Browsers})
	return u, err
}

// Refusal converts any error to a *protocol.Error. An error that has no code gets Unavailable.
func Refusal(err error) *protocol.Error {
	if refusal, ok := errors.AsType[*protocol.Error](err); ok {
		return refusal
	}
	return protocol.Errorf(protocol.Unavailable, "%v", err)
}

// Reply encodes a reply as one line: the id if there is one, then ok, then the fields of body or of err.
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

// Line encodes one of our own values as compact JSON, followed by a line feed.
func Line(value any) []byte { return text.JSONLine(value) }
