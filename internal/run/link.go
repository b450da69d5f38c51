package run

import (
	"encoding/json"
	"io"
	"sync"
	"time"
)

// Run sends its shim one order, then any number of nudges, and gets one report.
type (
	order struct {
		// These are bytes, as they need not be UTF-8.
		Path []byte
		Args [][]byte
		// Verbatim is the arguments as they were typed, where a command line is one string.
		Verbatim string

		Env      map[string]string // over the shim's own
		Desktop  string
		Server   *Server
		Capture  capture
		Chromium bool
		// Log and Timeout are for a detached command.
		Log     string
		Timeout time.Duration
	}
	nudge struct {
		End    bool
		Signal int
		// Group says that the signal went to run's whole process group.
		Group bool
	}
	// report comes when the tree has gone, or for a detached command, when it has started.
	report struct {
		Status  int
		Failure string // why the command could not be started
		Ended   bool   // it did not end by itself
	}
)

// link is the channel between run and its shim. Each knows the other has gone when it closes.
type link struct {
	io.Closer
	in      *json.Decoder
	sending sync.Mutex
	out     *json.Encoder
}

func newLink(conn io.ReadWriteCloser) *link {
	return &link{Closer: conn, in: json.NewDecoder(conn), out: json.NewEncoder(conn)}
}

// send leaves it to receive to find that the other end has gone.
func (l *link) send(message any) {
	l.sending.Lock()
	defer l.sending.Unlock()
	_ = l.out.Encode(message)
}

func (l *link) receive(message any) bool { return l.in.Decode(message) == nil }
