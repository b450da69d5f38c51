// Package logfile writes the broker's log in tbbroker's format. Logging a line never blocks the caller.
package logfile

import (
	"encoding/json"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/offstage-dev/offstage/internal/util/text"
	"github.com/offstage-dev/offstage/protocol"
)

const (
	// batchSize is the approximate maximum number of bytes in one write.
	batchSize = 64 << 10
	// backlog is how many lines may wait for a slow disk before newer ones are dropped.
	backlog = 8192
)

var pid = os.Getpid()

// Log is a log file. The zero Log discards what it is given.
type Log struct {
	json  bool
	lines chan string
	done  chan struct{}
	// reopen says that the file must be opened afresh before the next write.
	reopen atomic.Bool

	mu     sync.Mutex
	closed bool
	err    error
}

// Open starts a log at path, which is a file, "-" for standard error, or "" to discard the log. If the file cannot be
// written, Err returns the reason, and the file is tried again for each new line.
func Open(path string, asJSON bool) *Log {
	if path == "" {
		return &Log{}
	}
	l := &Log{json: asJSON, lines: make(chan string, backlog), done: make(chan struct{})}
	if path == "-" {
		go l.drainToStderr()
		return l
	}
	f := &file{path: path}
	l.err = f.open()
	go l.drain(f)
	return l
}

// Printf adds one line.
func (l *Log) Printf(format string, args ...any) {
	l.Event(protocol.Event{Time: time.Now(), Event: "note", Message: text.Safe(fmt.Sprintf(format, args...))})
}

// Event adds one line. A JSON log includes all of the event's fields.
func (l *Log) Event(e protocol.Event) {
	if l.lines == nil {
		return
	}
	var line string
	if l.json {
		object, _ := json.Marshal(struct {
			protocol.Event
			PID int `json:"pid"`
		}{e, pid})
		line = string(object) + "\n"
	} else {
		line = fmt.Sprintf("%s [%d] %s\n", e.Time.Format(protocol.TimeLayout), pid, e.Message)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.closed {
		select {
		case l.lines <- line:
		default:
		}
	}
}

// Reopen makes the next line go to a new file, after the old one has been deleted or renamed.
func (l *Log) Reopen() { l.reopen.Store(true) }

// Err returns why the latest line could not be written, if it could not.
func (l *Log) Err() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.err
}

// Close writes any queued lines, and closes the file.
func (l *Log) Close() {
	if l.lines == nil {
		return
	}
	l.mu.Lock()
	l.closed = true
	close(l.lines)
	l.mu.Unlock()
	<-l.done
}

func (l *Log) drainToStderr() {
	defer close(l.done)
	for line := range l.lines {
		_, _ = os.Stderr.WriteString(line)
	}
}

func (l *Log) drain(f *file) {
	defer close(l.done)
	defer f.close()
	var batch []byte
	f.closeBetweenWrites()
	for line := range l.lines {
		if l.reopen.Swap(false) {
			f.close()
		}
		room, err := f.makeRoom()
		if err == nil {
			batch = append(batch[:0], line...)
			for int64(len(batch)) <= min(room, batchSize) && len(l.lines) > 0 {
				batch = append(batch, <-l.lines...)
			}
			_, err = f.handle.Write(batch)
		}
		f.closeBetweenWrites()
		l.mu.Lock()
		l.err = err
		l.mu.Unlock()
	}
}
