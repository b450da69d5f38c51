package ipc

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"sync"

	"golang.org/x/sys/windows"

	"github.com/offstage-dev/offstage/internal/system/win32"
)

const (
	// backlog is the number of pipe instances that wait for clients. Each is replaced before Accept returns
	// it, so a burst of clients may find the pipe busy, but never finds it missing.
	backlog    = 32
	bufferSize = 64 << 10
)

// listener serves a named pipe in byte mode. Only this user on this machine can connect.
type listener struct {
	path    string
	closing windows.Handle // an event that Close sets
	once    sync.Once

	mu      sync.Mutex  // held for as long as Accept waits
	waiting []*instance // oldest first, and nil once closed
}

// instance is one server end, with a ConnectNamedPipe under way.
type instance struct {
	pipe    windows.Handle
	connect windows.Overlapped // its event is set once a client has connected
	pending bool               // false if the client connected before the ConnectNamedPipe call
}

func listen(path string) (net.Listener, error) { return ListenAt(path) }

// ListenAt makes a pipe that only this user can open.
func ListenAt(path string) (net.Listener, error) {
	first, err := firstInstance(path)
	if err != nil {
		return nil, err
	}
	l := &listener{path: path, waiting: []*instance{first}}
	if l.closing, err = windows.CreateEvent(nil, 1, 0, nil); err != nil {
		first.discard()
		return nil, err
	}
	_ = l.replenish() // Accept tries again
	return l, nil
}

func firstInstance(path string) (*instance, error) {
	first, err := newInstance(path, windows.FILE_FLAG_FIRST_PIPE_INSTANCE)
	if !errors.Is(err, windows.ERROR_ACCESS_DENIED) {
		return first, err
	}
	rival, err := dial(context.Background(), path)
	if err == nil {
		_ = rival.Close()
	}
	if !absent(err) {
		return nil, fmt.Errorf("%s: %w", path, ErrTaken)
	}
	// Nobody serves the pipe. Its name still exists because a client of a dead broker has a handle open.
	if first, err = newInstance(path, 0); err != nil {
		return nil, err
	}
	if err := checkOwner(first.pipe); err != nil {
		first.discard()
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return first, nil
}

func newInstance(path string, flags uint32) (*instance, error) {
	name, err := windows.UTF16PtrFromString(path)
	if err != nil {
		return nil, err
	}
	security, err := win32.OwnerOnly()
	if err != nil {
		return nil, err
	}
	i := &instance{}
	i.pipe, err = windows.CreateNamedPipe(name, flags|windows.PIPE_ACCESS_DUPLEX|windows.FILE_FLAG_OVERLAPPED,
		windows.PIPE_TYPE_BYTE|windows.PIPE_REJECT_REMOTE_CLIENTS, windows.PIPE_UNLIMITED_INSTANCES, bufferSize, bufferSize, 0, security)
	if err != nil {
		return nil, fmt.Errorf("cannot make the pipe %s: %w", path, err)
	}
	if i.connect.HEvent, err = windows.CreateEvent(nil, 1, 0, nil); err != nil {
		_ = windows.Close(i.pipe)
		return nil, os.NewSyscallError("CreateEvent", err)
	}
	switch err := windows.ConnectNamedPipe(i.pipe, &i.connect); {
	case errors.Is(err, windows.ERROR_IO_PENDING):
		i.pending = true
	case err == nil, errors.Is(err, windows.ERROR_PIPE_CONNECTED), errors.Is(err, windows.ERROR_NO_DATA): // ERROR_NO_DATA: a client connected and has already left
		_ = windows.SetEvent(i.connect.HEvent)
	default:
		i.discard()
		return nil, os.NewSyscallError("ConnectNamedPipe", err)
	}
	return i, nil
}

// wait blocks until the system has finished with the instance's Overlapped, and returns the result of the connection.
func (i *instance) wait() error {
	defer windows.Close(i.connect.HEvent)
	if !i.pending {
		return nil
	}
	return windows.GetOverlappedResult(i.pipe, &i.connect, new(uint32), true)
}

func (i *instance) discard() {
	_ = windows.CancelIoEx(i.pipe, &i.connect)
	_ = i.wait()
	_ = windows.Close(i.pipe)
}

func (l *listener) replenish() error {
	for len(l.waiting) < backlog {
		i, err := newInstance(l.path, 0)
		if err != nil {
			return err
		}
		l.waiting = append(l.waiting, i)
	}
	return nil
}

func (l *listener) Accept() (net.Conn, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.waiting != nil {
		if err := l.replenish(); len(l.waiting) == 0 {
			return nil, err
		}
		events := []windows.Handle{l.closing}
		for _, i := range l.waiting {
			events = append(events, i.connect.HEvent)
		}
		which, err := windows.WaitForMultipleObjects(events, false, windows.INFINITE)
		if err != nil {
			return nil, os.NewSyscallError("WaitForMultipleObjects", err)
		}
		if which == 0 {
			break
		}
		i := l.waiting[which-1]
		l.waiting = slices.Delete(l.waiting, int(which)-1, int(which))
		_ = l.replenish()
		if i.wait() == nil {
			return newConn(i.pipe, l.path, windows.GetNamedPipeClientProcessId), nil
		}
		_ = windows.Close(i.pipe)
	}
	return nil, net.ErrClosed
}

func (l *listener) Close() error {
	l.once.Do(func() {
		_ = windows.SetEvent(l.closing)
		l.mu.Lock()
		defer l.mu.Unlock()
		for _, i := range l.waiting {
			i.discard()
		}
		l.waiting = nil
		_ = windows.Close(l.closing)
	})
	return nil
}

func (l *listener) Addr() net.Addr { return address(l.path) }
