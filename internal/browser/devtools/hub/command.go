package hub

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
)

// These are Chromium's codes for a command that it cannot dispatch.
const (
	parseError      = -32700
	invalidRequest  = -32600
	sessionNotFound = -32001
)

// commandMembers are the members of a command that the hub passes on unchanged.
var commandMembers = []string{"method", "params"}

// command is a message from a client.
type command struct {
	id              int32
	session, method string
	members         map[string]json.RawMessage
}

// parseCommand returns a command, or else the error that Chromium would answer it with. The browser cannot be left to
// answer, because an error with no id could not be traced to its client. Valid JSON also has no NUL, which would end the
// command early on the pipe.
func parseCommand(text []byte) (c command, refusal string) {
	err := json.Unmarshal(text, &c.members)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return c, errorEvent(parseError, fmt.Sprint("JSON: invalid token at position ", max(0, syntax.Offset-1)))
	} else if c.members == nil {
		return c, errorEvent(invalidRequest, "Message must be an object")
	}
	id := math.NaN()
	if json.Unmarshal(c.members["id"], &id) != nil || id != math.Trunc(id) || id < math.MinInt32 || id > math.MaxInt32 {
		return c, errorEvent(invalidRequest, "Message must have integer 'id' property")
	}
	c.id = int32(id)
	if session, named := c.members["sessionId"]; named && (session[0] != '"' || json.Unmarshal(session, &c.session) != nil) {
		return c, errorReply(c.id, invalidRequest, "Message may have string 'sessionId' property")
	}
	_ = json.Unmarshal(c.members["method"], &c.method) // the browser refuses a command that has none
	for name := range c.members {
		if name != "id" && name != "sessionId" && !slices.Contains(commandMembers, name) {
			return c, errorReply(c.id, invalidRequest, "Message has property other than 'id', 'method', 'sessionId', 'params'")
		}
	}
	return c, ""
}

func (c command) encode() []byte {
	text := fmt.Appendf(make([]byte, 0, len(c.members["params"])+2*tailSize), "%s%d", replyStart, c.id)
	for _, name := range commandMembers {
		if value, present := c.members[name]; present {
			text = append(fmt.Appendf(text, `,"%s":`, name), value...)
		}
	}
	if c.session != "" {
		text = fmt.Appendf(text, `%s%s"`, sessionStart, c.session)
	}
	return append(text, '}')
}

func errorEvent(code int, message string) string {
	return fmt.Sprintf(`{"error":{"code":%d,"message":%q}}`, code, message)
}

func errorReply(id int32, code int, message string) string {
	return fmt.Sprintf(`{"id":%d,"error":{"code":%d,"message":%q}}`, id, code, message)
}
