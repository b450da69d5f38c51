//go:build linux

// Package wayland is a small Wayland client. It has the wire protocol, and the two extensions of wlroots that copy the
// screen and reach the clipboard.
package wayland

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// ErrDisconnected means that the compositor has closed the connection, as it does once the lease has ended.
var ErrDisconnected = errors.New("the desktop has gone, because its lease ended or its compositor exited")

// Object is the id of a protocol object. The zero Object is the protocol's null.
type Object uint32

// The object that every connection starts with, and the requests and events of it and its registry.
const (
	display Object = 1

	displaySync, displayGetRegistry = 0, 1
	displayError, displayDeleteID   = 0, 1
	registryBind, registryGlobal    = 0, 0

	headerBytes = 8
	// maxFiles is the most descriptors that libwayland passes in one write.
	maxFiles = 28
)

// Conn is a connection to a compositor. Use it from one goroutine. Requests are buffered until Await or Sync, and
// after a failure those two keep returning it.
type Conn struct {
	socket *net.UnixConn
	stop   func() bool
	err    error

	registry Object
	globals  map[string]global
	handlers map[Object]func(*Event)
	lastID   Object
	freeIDs  []Object

	out, in           []byte
	outFiles, inFiles []int
}

type global struct{ name, version uint32 }

// Dial connects to the compositor whose socket is at path. The connection is closed when ctx ends.
func Dial(ctx context.Context, path string) (*Conn, error) {
	socket, err := net.DialUnix("unix", nil, &net.UnixAddr{Net: "unix", Name: path})
	if err != nil {
		return nil, fmt.Errorf("cannot connect to the desktop's compositor: %w", err)
	}
	c := &Conn{socket: socket, lastID: display, globals: map[string]global{}, handlers: map[Object]func(*Event){}}
	c.stop = context.AfterFunc(ctx, func() { _ = socket.Close() })
	c.handlers[display] = c.handleDisplay
	c.registry = c.New(func(e *Event) {
		if e.Opcode != registryGlobal {
			return
		}
		name, kind, version := e.Uint(), e.Text(), e.Uint()
		if _, known := c.globals[kind]; !known { // a lease may add outputs and seats, and the first is ours
			c.globals[kind] = global{name, version}
		}
	})
	c.Send(display, displayGetRegistry, c.registry)
	if err := c.Sync(); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Close disconnects, which destroys the connection's objects.
func (c *Conn) Close() {
	c.stop()
	_ = c.socket.Close()
	for _, fd := range c.inFiles {
		_ = unix.Close(fd)
	}
	c.inFiles = nil
}

func (c *Conn) handleDisplay(e *Event) {
	switch id := Object(e.Uint()); e.Opcode {
	case displayError:
		_ = e.Uint() // the code
		c.fail(fmt.Errorf("the compositor refused a request: %s", e.Text()))
	case displayDeleteID:
		delete(c.handlers, id)
		c.freeIDs = append(c.freeIDs, id)
	}
}

func (c *Conn) fail(err error) {
	if c.err == nil {
		c.err = err
	}
}

// New returns an id for the object that the next request creates. The handler of its events may be nil.
func (c *Conn) New(handler func(*Event)) (id Object) {
	if n := len(c.freeIDs); n > 0 {
		id, c.freeIDs = c.freeIDs[n-1], c.freeIDs[:n-1]
	} else {
		c.lastID++
		id = c.lastID
	}
	c.handlers[id] = handler
	return id
}

// Bind returns the compositor's global object with the named interface.
func (c *Conn) Bind(kind string, version uint32) Object {
	g := c.globals[kind]
	if g.version < version {
		c.fail(fmt.Errorf("the desktop's compositor does not offer %s version %d", kind, version))
		return 0
	}
	id := c.New(nil)
	c.Send(c.registry, registryBind, g.name, kind, version, id)
	return id
}

// Send adds a request. Each argument is an int, a uint32, an Object, a string or an *os.File, which must stay open
// until the next Await or Sync.
func (c *Conn) Send(to Object, opcode uint16, args ...any) {
	start := len(c.out)
	word := func(n uint32) { c.out = binary.NativeEndian.AppendUint32(c.out, n) }
	word(uint32(to))
	word(0)
	for _, arg := range args {
		switch arg := arg.(type) {
		case int:
			word(uint32(arg))
		case uint32:
			word(arg)
		case Object:
			word(uint32(arg))
		case string:
			word(uint32(len(arg) + 1))
			c.out = append(append(c.out, arg...), make([]byte, 4-len(arg)%4)...)
		case *os.File:
			c.outFiles = append(c.outFiles, int(arg.Fd()))
		default:
			panic(fmt.Sprintf("bug: a Wayland request cannot carry a %T", arg))
		}
	}
	binary.NativeEndian.PutUint32(c.out[start+4:], uint32(len(c.out)-start)<<16|uint32(opcode))
}

func (c *Conn) flush() {
	var rights []byte
	if len(c.outFiles) > 0 {
		rights = unix.UnixRights(c.outFiles...)
	}
	for rest := c.out; len(rest) > 0 && c.err == nil; rights = nil {
		n, _, err := c.socket.WriteMsgUnix(rest, rights, nil)
		if err != nil {
			c.fail(ErrDisconnected)
			break
		}
		rest = rest[n:]
	}
	c.out, c.outFiles = c.out[:0], nil
}

// Await sends the buffered requests, and handles events until done returns true.
func (c *Conn) Await(done func() bool) error {
	for c.flush(); c.err == nil && !done(); c.flush() {
		if !c.dispatch() {
			c.read()
		}
	}
	return c.err
}

// Sync waits until the compositor has carried out every request so far.
func (c *Conn) Sync() error {
	answered := false
	c.Send(display, displaySync, c.New(func(*Event) { answered = true }))
	return c.Await(func() bool { return answered })
}

func (c *Conn) read() {
	c.in = slices.Grow(c.in, 4096)
	rights := make([]byte, unix.CmsgSpace(4*maxFiles))
	n, rightsLength, _, _, err := c.socket.ReadMsgUnix(c.in[len(c.in):cap(c.in)], rights)
	if err != nil || n == 0 {
		c.fail(ErrDisconnected)
		return
	}
	c.in = c.in[:len(c.in)+n]
	messages, _ := unix.ParseSocketControlMessage(rights[:rightsLength])
	for i := range messages {
		fds, _ := unix.ParseUnixRights(&messages[i])
		c.inFiles = append(c.inFiles, fds...)
	}
}

// dispatch handles the next event, and reports whether all of it had arrived.
func (c *Conn) dispatch() bool {
	if len(c.in) < headerBytes {
		return false
	}
	from, head := Object(binary.NativeEndian.Uint32(c.in)), binary.NativeEndian.Uint32(c.in[4:])
	size := max(headerBytes, int(head>>16))
	if len(c.in) < size {
		return false
	}
	event := &Event{Opcode: uint16(head), conn: c, args: c.in[headerBytes:size]}
	c.in = c.in[size:]
	if handler := c.handlers[from]; handler != nil {
		handler(event)
	}
	return true
}

// Event is a message from the compositor. Its methods read its arguments in order.
type Event struct {
	Opcode uint16
	conn   *Conn
	args   []byte
}

func (e *Event) take(n int) (taken []byte) {
	n = min(n, len(e.args))
	taken, e.args = e.args[:n], e.args[n:]
	return taken
}

// Uint reads a number or an object's id.
func (e *Event) Uint() uint32 {
	var word [4]byte
	copy(word[:], e.take(4))
	return binary.NativeEndian.Uint32(word[:])
}

// Text reads a string.
func (e *Event) Text() string { return unix.ByteSliceToString(e.take((int(e.Uint()) + 3) &^ 3)) }

// File reads a descriptor, which the caller must close. It returns nil if there is none.
func (e *Event) File() *os.File {
	if len(e.conn.inFiles) == 0 {
		return nil
	}
	fd := e.conn.inFiles[0]
	e.conn.inFiles = e.conn.inFiles[1:]
	_ = unix.SetNonblock(fd, true) // so that the file takes deadlines
	return os.NewFile(uintptr(fd), "wayland")
}

// MemoryFile returns a file that has no path, to share with the compositor.
func MemoryFile(content string) (*os.File, error) {
	fd, err := unix.MemfdCreate("offstage", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	file := os.NewFile(uintptr(fd), "memfd")
	if _, err := file.WriteString(content); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}
