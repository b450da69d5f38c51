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

	"github.com/offstage-dev/offstage/internal/desktop/drive"
	"github.com/offstage-dev/offstage/internal/desktop/picture"
	"github.com/offstage-dev/offstage/internal/shim"
	"github.com/offstage-dev/offstage/internal/system/proc"
	"github.com/offstage-dev/offstage/internal/system/win32"
)

// pictureRole is the role of the shim that takes a screenshot. Only a thread on a window's desktop can ask the
// window to draw itself, and a hung window blocks that thread forever. A shim therefore does the drawing, and no
// thread of the broker moves to the desktop.
const pictureRole = "picture"

// pictureLocks maps each desktop's name to a channel of capacity 1, which limits it to one picture shim at a time.
var pictureLocks sync.Map

// Picture returns a screenshot of a desktop's windows as a PNG. Unless width is 0, the image is scaled down
// towards that width.
func (*win32Kind) Picture(ctx context.Context, name string, width int) ([]byte, error) {
	found, _ := pictureLocks.LoadOrStore(name, make(chan struct{}, 1))
	lock := found.(chan struct{})
	select {
	case lock <- struct{}{}:
		defer func() { <-lock }()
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

// paint is the picture shim's main function. Its arguments are the handle to write the PNG to, and the width.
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

// CannotShare returns the error with which Pool.Share fails.
func CannotShare(string) error {
	return errors.New("a hidden Windows desktop has no screen to share, and takes no input")
}

// Share always fails on Windows; see CannotShare.
func (*win32Kind) Share(context.Context, string) (net.Conn, error) { return nil, CannotShare("") }

// Controls always fails on Windows; see CannotShare.
func (*win32Kind) Controls(context.Context, string) (drive.Controls, error) {
	return nil, CannotShare("")
}
