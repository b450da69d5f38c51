package proc

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"
)

// keptOutput is how many bytes of a child's output are kept to explain its failure. quotedOutput is how many of
// those bytes appear in an error message.
const keptOutput, quotedOutput = 32 << 10, 1 << 10

// Output holds the most recent output of a child and its descendants.
type Output struct {
	drained chan struct{}
	mu      sync.Mutex
	last    []byte
	copy    io.Writer
	writes  []write
	grown   chan struct{} // closed by the next write; nil if nobody waits for it
}

// StartLogged starts a child with no standard input, and captures its standard output and standard error. The
// files in more become the child's file descriptors 3 and up.
func (t *Tree) StartLogged(c Command, more ...*os.File) (*Child, *Output, error) {
	devNull, err := os.Open(os.DevNull)
	if err != nil {
		return nil, nil, err
	}
	defer devNull.Close()
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	defer writer.Close()
	output := &Output{drained: make(chan struct{})}
	go func() {
		defer close(output.drained)
		defer reader.Close()
		_, _ = io.Copy(output, reader)
	}()
	c.Files = append([]*os.File{devNull, writer, writer}, more...)
	child, err := t.Start(c)
	return child, output, err
}

func (o *Output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.copy != nil {
		_, _ = o.copy.Write(p)
	}
	o.last = append(o.last, p...)
	o.last = o.last[max(0, len(o.last)-keptOutput):]
	o.noteWrite(len(p))
	return len(p), nil
}

// CopyTo writes the output captured so far to w, and then copies all later output to w.
func (o *Output) CopyTo(w io.Writer) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.copy = w
	_, _ = w.Write(o.last)
}

// Text returns the output of a child that has ended.
func (o *Output) Text() string {
	select {
	case <-o.drained:
	case <-time.After(200 * time.Millisecond): // a descendant of the child still has the pipe open
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	return string(o.last)
}

// Explain returns a one-line error for a child that has ended. The message is what, followed by the end of the
// child's output.
func (o *Output) Explain(what string) error {
	if text := strings.Join(strings.Fields(o.Text()), " "); text != "" {
		return fmt.Errorf("%s: %s", what, text[max(0, len(text)-quotedOutput):])
	}
	return errors.New(what)
}
