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

// How many bytes of a child's output are kept to explain its failure, and how many of those are quoted.
const keptOutput, quotedOutput = 32 << 10, 1 << 10

// Output is the last of what a child, and all that it started, has printed.
type Output struct {
	drained chan struct{}
	mu      sync.Mutex
	last    []byte
	copy    io.Writer
}

// StartLogged starts a child that has no input and whose output is kept. More are its files from 3 on.
func (t *Tree) StartLogged(c Command, more ...*os.File) (*Child, *Output, error) {
	nothing, err := os.Open(os.DevNull)
	if err != nil {
		return nil, nil, err
	}
	defer nothing.Close()
	said, say, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	defer say.Close()
	output := &Output{drained: make(chan struct{})}
	go func() {
		defer close(output.drained)
		defer said.Close()
		_, _ = io.Copy(output, said)
	}()
	c.Files = append([]*os.File{nothing, say, say}, more...)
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
	return len(p), nil
}

// CopyTo sends w the output so far, and all that follows.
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
	case <-time.After(200 * time.Millisecond): // something that it started has the pipe too
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	return string(o.last)
}

// Explain follows what happened to a child that has ended with its last words, on one line.
func (o *Output) Explain(what string) error {
	if words := strings.Join(strings.Fields(o.Text()), " "); words != "" {
		return fmt.Errorf("%s: %s", what, words[max(0, len(words)-quotedOutput):])
	}
	return errors.New(what)
}
