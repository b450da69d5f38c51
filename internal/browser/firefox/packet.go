package firefox

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
)

// Marionette, Firefox's debugging server and the agent all send JSON after its length in decimal and a colon. The shim's
// streams begin the same way.

// MaxPacket is the most bytes in one message.
const MaxPacket = 256 << 20

var errNoLength = errors.New("a message does not begin with its length")

// ReadPacket reads one message, and nothing beyond it.
func ReadPacket(r io.Reader) ([]byte, error) {
	var length int64
	for next := make([]byte, 1); ; {
		if _, err := io.ReadFull(r, next); err != nil {
			return nil, err
		}
		switch c := next[0]; {
		case c == ':' && length > 0:
			// The buffer grows with what arrives, so a length alone takes no memory.
			text, err := io.ReadAll(io.LimitReader(r, length))
			if err == nil && int64(len(text)) < length {
				err = io.ErrUnexpectedEOF
			}
			return text, err
		case c < '0' || c > '9' || c == '0' && length == 0:
			return nil, errNoLength
		default:
			if length = 10*length + int64(c-'0'); length > MaxPacket {
				return nil, fmt.Errorf("a message is longer than the limit of %d MB", MaxPacket>>20)
			}
		}
	}
}

// WritePacket sends one message. Only one goroutine at a time may write to a connection.
func WritePacket(w io.Writer, text []byte) error {
	_, err := (&net.Buffers{[]byte(strconv.Itoa(len(text)) + ":"), text}).WriteTo(w)
	return err
}

func readJSON(r io.Reader, into any) error {
	text, err := ReadPacket(r)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, into)
}

func writeJSON(w io.Writer, value any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return WritePacket(w, text)
}
