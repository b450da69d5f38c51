package desktop

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"sync"

	"github.com/offstage-dev/offstage/internal/desktop/picture"
	"github.com/offstage-dev/offstage/internal/proc"
	"github.com/offstage-dev/offstage/internal/shim"
	"github.com/offstage-dev/offstage/internal/win32"
)

// Only a thread on a window's desktop may ask it to draw itself, and one that hangs
// keeps that thread for ever. So a shim draws, and no thread of the broker goes there.
const pictureRole = "picture"

// easels has a channel with one place for each desktop's name, so that each has one shim at a time.
var easels sync.Map

// Picture returns a desktop's windows as a PNG, shrunk towards width unless that is 0.
func (*Pool) Picture(ctx context.Context, name string, width int) ([]byte, error) {
	found, _ := easels.LoadOrStore(name, make(chan struct{}, 1))
	easel := found.(chan struct{})
	select {
	case easel <- struct{}{}:
		defer func() { <-easel }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	tree, err := proc.NewTree()
	if err != nil {
		return nil, err
	}
	kill := sync.OnceFunc(func() { _ = tree.Close() })
	defer kill()
	ours, theirs, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer ours.Close()
	c := shim.Command(pictureRole, fmt.Sprint(theirs.Fd()), fmt.Sprint(width))
	c.Desktop = name
	painter, output, err := tree.StartLogged(c, theirs)
	if _ = theirs.Close(); err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, kill)()
	file, err := io.ReadAll(ours)
	switch status := painter.Wait(); {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case status != 0:
		return nil, output.Explain(fmt.Sprintf("the process that draws it exited with status %#x", status))
	}
	return file, err
}

// paint is the shim. It takes the handle to write the PNG to, and the width.
func paint(args []string) int {
	if len(args) != 2 {
		return 1
	}
	handle, _ := strconv.ParseUint(args[0], 10, 64)
	width, _ := strconv.Atoi(args[1])
	file, err := picture.PNG(win32.Draw(), width)
	if err == nil {
		_, err = os.NewFile(uintptr(handle), "picture").Write(file)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

// CannotShare says why Share fails.
func CannotShare() error {
	return errors.New("a hidden Windows desktop has no screen to share, and takes no input")
}

// Share fails.
func (*Pool) Share(context.Context, string, bool) (net.Conn, error) { return nil, CannotShare() }
