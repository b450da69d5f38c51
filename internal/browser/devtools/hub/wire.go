package hub

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
)

// This file is the protocol between a broker and a hub. Each message follows its length, which is four bytes in
// big-endian order. The first messages are a Request and its Answer, and all later ones are CDP. A hub may be older than
// its broker, so fields may be added but never changed.

const (
	// MaxCommand is the most bytes in a command. Chromium closes its pipe for good if a command exceeds 100 MiB, and
	// the hub makes a command a little longer.
	MaxCommand = 100<<20 - 128

	maxRequest, maxAnswer = 1 << 20, 16 << 20
	lengthSize            = 4
)

// ErrNoTarget means that a hub could not attach to the target of a Request.
var ErrNoTarget = errors.New("the browser has no such target")

// Request says what a client wants to be connected to.
type Request struct {
	// Target is the id of a target, or "" for the browser itself.
	Target string `json:"target,omitempty"`
	// Shared asks for no session, so that other clients see no trace of the connection. Such a client gets no events,
	// and must not set up anything that would have to end with its connection.
	Shared bool `json:"shared,omitempty"`
}

// Answer is a hub's reply to a Request.
type Answer struct {
	Refusal string `json:"refusal,omitempty"`
	// Recent lists the ids of the browser's pages, starting with the one that was last opened or that a client last
	// activated. No CDP command gives this order.
	Recent []string `json:"recent,omitempty"`
}

// Open begins a connection to a hub. It reads nothing beyond the answer.
func Open(conn io.ReadWriter, request Request) (answer Answer, err error) {
	text, _ := json.Marshal(request)
	if err := Write(conn, text); err != nil {
		return answer, err
	}
	if text, err = Read(conn, maxAnswer); err != nil {
		return answer, err
	}
	if err := json.Unmarshal(text, &answer); err != nil || answer.Refusal == "" {
		return answer, err
	}
	return answer, fmt.Errorf("%w: %s", ErrNoTarget, answer.Refusal)
}

// Write sends one message, which is made of parts. Only one goroutine at a time may write to a connection.
func Write(w io.Writer, parts ...[]byte) error {
	length := binary.BigEndian.AppendUint32(nil, uint32(message{parts: parts}.size()))
	buffers := append(net.Buffers{length}, parts...)
	_, err := buffers.WriteTo(w)
	return err
}

// ReadLength reads the length of the next message, which the caller must then read itself.
func ReadLength(r io.Reader) (int64, error) {
	var length [lengthSize]byte
	_, err := io.ReadFull(r, length[:])
	return int64(binary.BigEndian.Uint32(length[:])), err
}

// Read reads a message of at most limit bytes.
func Read(r io.Reader, limit int64) ([]byte, error) {
	length, err := ReadLength(r)
	if err != nil {
		return nil, err
	} else if length > limit {
		return nil, fmt.Errorf("a message of %d bytes is longer than the limit of %d", length, limit)
	}
	text := make([]byte, length)
	_, err = io.ReadFull(r, text)
	return text, err
}
