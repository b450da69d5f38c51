package run

import (
	"encoding/json"
	"io"
	"sync"
	"time"

	"github.com/offstage-dev/offstage/internal/desktop/xvfb"
	"github.com/offstage-dev/offstage/internal/run/environ"
)

// Run sends its shim one startMsg, then any number of controlMsgs, and receives one report. Reports with Exited or
// MayHold may come first. If the start has AwaitsReady, a second report says whether the command runs on.
type (
	startMsg struct {
		// Path and Args are bytes because they may not be valid UTF-8, which JSON strings require.
		Path []byte
		Args [][]byte
		// Verbatim holds the arguments as they were typed. It is set only on Windows, where a command line is
		// one string.
		Verbatim string

		Env         environ.Changes // applied to the shim's own environment
		Desktop     string
		Server      *xvfb.DedicatedOptions
		Capture     capture
		Hold        hold
		Chromium    bool
		KeepDaemons bool
		Linger      bool   // the processes that the command leaves live until the lease ends
		Log         string // the log's path; set only for a detached command
		AwaitsReady bool   // the detached command is ended unless run sends Ready
		Timeout     time.Duration
	}
	controlMsg struct {
		End bool
		// Ready and NotReady say whether the ports became ready in time.
		Ready, NotReady bool
		Signal          int
		// Group is true if the signal was sent to run's whole process group.
		Group bool
	}
	// report is sent when the tree has ended or, for a detached command, when the command has started.
	report struct {
		Status  int
		Failure string // why the command could not be started
		Ended   bool   // the command was ended, rather than exiting by itself
		Kept    bool   // some of its processes were left running
		Ready   bool   // the detached command runs on without run
		Lingers bool   // the shim stays, to look after the processes that the command left
		Saved   string // what was saved of a command that was not ready, as text to append to the error
		Exited  bool   // the command has exited; with a hold, the shim ends its tree only when it is asked to
		MayHold bool   // the evidence and the recordings are complete, so a hold may begin
	}
)

// link is the connection between run and its shim. When it closes, each side knows that the other has exited.
type link struct {
	io.Closer
	in      *json.Decoder
	sending sync.Mutex
	out     *json.Encoder
}

func newLink(conn io.ReadWriteCloser) *link {
	return &link{Closer: conn, in: json.NewDecoder(conn), out: json.NewEncoder(conn)}
}

// send sends a message. It ignores errors, because receive detects that the other side has exited.
func (l *link) send(message any) {
	l.sending.Lock()
	defer l.sending.Unlock()
	_ = l.out.Encode(message)
}

func (l *link) receive(message any) bool { return l.in.Decode(message) == nil }
