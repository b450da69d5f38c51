package run

import (
	"io"
	"os"
	"sync"
	"time"
)

const (
	// maxLogSize is the size at which a detached command's log is renamed to NAME.old, and a new log is started.
	maxLogSize = 10 << 20
	// logDrainTimeout is how long a shim waits for the rest of the output once the tree has gone.
	logDrainTimeout = 500 * time.Millisecond
)

// commandLog copies a detached command's output to its log. The output goes through a pipe, so that the log's size can be limited.
type commandLog struct {
	input, output *os.File // the pipe's ends
	file          *rotatingFile
	drained       chan struct{}
}

func startLog(path string) (*commandLog, error) {
	l := &commandLog{file: &rotatingFile{path: path}, drained: make(chan struct{})}
	err := l.file.open()
	if err == nil {
		l.output, l.input, err = os.Pipe()
	}
	if err != nil {
		return nil, err
	}
	go func() {
		defer close(l.drained)
		_, _ = io.Copy(l.file, l.output)
	}()
	return l, nil
}

// finish waits for the rest of the output. It returns false if some process still has the pipe open.
func (l *commandLog) finish() bool {
	_ = l.input.Close()
	select {
	case <-l.drained:
		return true
	case <-time.After(logDrainTimeout):
		if l.output.SetReadDeadline(time.Now()) == nil {
			<-l.drained
		}
		return false
	}
}

// rotatingFile is a log that keeps its newest output in two files of at most maxLogSize each. The shims of
// several commands may write to it at once.
type rotatingFile struct {
	path string
	mu   sync.Mutex
	file *os.File
}

func (f *rotatingFile) open() (err error) {
	_ = f.file.Close()
	f.file, err = os.OpenFile(f.path, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	return err
}

// Write never fails, because a full disk must not block or end the command.
func (f *rotatingFile) Write(p []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	ours, _ := f.file.Stat()
	if latest, err := os.Stat(f.path); err != nil || !os.SameFile(ours, latest) { // another shim has renamed it
		_ = f.open()
	} else if latest.Size()+int64(len(p)) > maxLogSize {
		_ = f.file.Close()
		if os.Rename(f.path, f.path+".old") != nil { // Windows refuses while a reader has the file open
			_ = os.Truncate(f.path, 0)
		}
		_ = f.open()
	}
	_, _ = f.file.Write(p)
	return len(p), nil
}
