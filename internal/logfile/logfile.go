// Package logfile writes the broker's log in tbbroker's form, without ever making its caller wait.
package logfile

import (
	"encoding/json"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/offstage-dev/offstage/internal/text"
	"github.com/offstage-dev/offstage/protocol"
)

const (
	// cutOver is the size above which the log becomes <path>.1.
	cutOver = 1 << 20
	// backlog is how many lines may wait for a slow disk before newer ones are dropped.
	backlog = 8192
)

var pid = os.Getpid()

// Log is a log file. The zero Log discards what it is given.
type Log struct {
	path  string
	json  bool
	lines chan string
	done  chan struct{}

	mu     sync.Mutex
	closed bool
	err    error
}

// Open starts a log at path: a file, "-" for standard error, or "" for nowhere.
// If the file cannot be written, Err says why and each line tries again.
func Open(path string, asJSON bool) *Log {
	if path == "" {
		return &Log{}
	}
	l := &Log{path: path, json: asJSON, lines: make(chan string, backlog), done: make(chan struct{})}
	if path == "-" {
		go l.drainToStderr()
		return l
	}
	var file *os.File
	file, l.err = l.open()
	go l.drain(file)
	return l
}

// Printf adds one line.
func (l *Log) Printf(format string, args ...any) {
	l.Event(protocol.Event{Time: time.Now(), Event: "note", Message: text.Safe(fmt.Sprintf(format, args...))})
}

// Event adds one line. A JSON log has all of the event's members.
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

// Err returns why the latest line could not be written, if it could not.
func (l *Log) Err() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.err
}

// Close writes what is waiting, and closes the file.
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

func (l *Log) open() (*os.File, error) {
	return os.OpenFile(l.path, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
}

func (l *Log) drainToStderr() {
	defer close(l.done)
	for line := range l.lines {
		_, _ = os.Stderr.WriteString(line)
	}
}

func (l *Log) drain(file *os.File) {
	defer close(l.done)
	for line := range l.lines {
		var err error
		if file = l.closeIfFull(file); file == nil {
			file, err = l.open()
		}
		if err == nil {
			_, err = file.WriteString(line)
		}
		l.mu.Lock()
		l.err = err
		l.mu.Unlock()
	}
	_ = file.Close()
}

// closeIfFull cuts a full log over, and returns nil in its place.
func (l *Log) closeIfFull(file *os.File) *os.File {
	if info, err := file.Stat(); err == nil && info.Size() <= cutOver {
		return file
	}
	_ = file.Close() // first, as Windows cannot rename an open file
	// A broker on another pipe may share the log, and have cut it over already.
	if info, err := os.Stat(l.path); err == nil && info.Size() > cutOver {
		_ = os.Rename(l.path, l.path+".1")
	}
	return nil
}
