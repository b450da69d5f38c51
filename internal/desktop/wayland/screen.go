//go:build linux

package wayland

import (
	"context"
	"errors"
	"fmt"
	"image"
	"math"

	"golang.org/x/sys/unix"
)

// The requests and events of wl_shm and wlr-screencopy-unstable-v1 that Screen uses.
const (
	shmCreatePool                 = 0
	poolCreateBuffer, poolDestroy = 0, 1
	bufferDestroy                 = 0

	screencopyCaptureOutput                          = 0
	frameCopy, frameDestroy, frameCopyWithDamage     = 0, 1, 2
	frameBuffer, frameFlags, frameReady, frameFailed = 0, 1, 2, 3
	flagUpsideDown                                   = 1
)

// The pixel formats of wl_shm that have a byte for each colour.
const (
	argb8888, xrgb8888 = 0, 1
	abgr8888, xbgr8888 = 0x34324241, 0x34324258
)

// Screen copies the pixels of a compositor's first output. Use it from one goroutine.
type Screen struct {
	c                    *Conn
	shm, output, manager Object

	layout layout
	buffer Object
	shared []byte // the buffer's memory
}

type layout struct {
	format                uint32
	width, height, stride int
}

// OpenScreen connects to the compositor at path. The Screen stops working when ctx ends.
func OpenScreen(ctx context.Context, path string) (*Screen, error) {
	c, err := Dial(ctx, path)
	if err != nil {
		return nil, err
	}
	return &Screen{c: c, shm: c.Bind("wl_shm", 1), output: c.Bind("wl_output", 1), manager: c.Bind("zwlr_screencopy_manager_v1", 2)}, nil
}

// Picture returns the screen of the compositor at path, as it is now.
func Picture(ctx context.Context, path string) (*image.RGBA, error) {
	s, err := OpenScreen(ctx, path)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	m := new(image.RGBA)
	return m, s.Copy(m)
}

// Close disconnects.
func (s *Screen) Close() {
	s.c.Close()
	_ = unix.Munmap(s.shared)
}

// Copy puts the screen in m, which it resizes if need be.
func (s *Screen) Copy(m *image.RGBA) error { return s.capture(m, frameCopy) }

// CopyChanged is like Copy, but first waits until the screen has been drawn on since the last CopyChanged.
func (s *Screen) CopyChanged(m *image.RGBA) error {
	if err := s.capture(m, frameCopyWithDamage); err != nil {
		return err
	}
	// If the change was a new size, the copy still has the old one.
	next, err := s.newFrame()
	s.c.Send(next.Object, frameDestroy)
	if err != nil || next.layout == s.layout {
		return err
	}
	return s.Copy(m)
}

// AwaitChange only waits as CopyChanged does.
func (s *Screen) AwaitChange() error { return s.capture(nil, frameCopyWithDamage) }

// frame is one copy of the screen, and what the compositor has said about it.
type frame struct {
	Object
	layout                    layout
	ready, failed, upsideDown bool
}

// newFrame waits until the compositor has said what buffer it needs. The caller must destroy the frame, even after an error.
func (s *Screen) newFrame() (*frame, error) {
	f := new(frame)
	f.Object = s.c.New(func(e *Event) {
		switch e.Opcode {
		case frameBuffer:
			f.layout = layout{e.Uint(), int(e.Uint()), int(e.Uint()), int(e.Uint())}
		case frameFlags:
			f.upsideDown = e.Uint()&flagUpsideDown != 0
		case frameReady:
			f.ready = true
		case frameFailed:
			f.failed = true
		}
	})
	const withoutPointer = 0
	s.c.Send(s.manager, screencopyCaptureOutput, f.Object, withoutPointer, s.output)
	return f, s.c.Await(func() bool { return f.failed || f.layout != layout{} })
}

func (s *Screen) capture(m *image.RGBA, request uint16) error {
	f, err := s.newFrame()
	defer s.c.Send(f.Object, frameDestroy)
	if err == nil && !f.failed && f.layout != s.layout {
		err = s.allocate(f.layout)
	}
	if err == nil && !f.failed {
		s.c.Send(f.Object, request, s.buffer)
		err = s.c.Await(func() bool { return f.ready || f.failed })
	}
	if err != nil {
		return err
	} else if f.failed {
		return errors.New("the compositor cannot copy its screen; a program may have turned the output off")
	}
	if m != nil {
		s.convert(m, f.upsideDown)
	}
	return nil
}

// allocate replaces the buffer that the compositor copies into.
func (s *Screen) allocate(l layout) error {
	switch l.format {
	case argb8888, xrgb8888, abgr8888, xbgr8888:
	default:
		return fmt.Errorf("the screen has pixel format %#x, and offstage reads only those with 8 bits for each colour", l.format)
	}
	if s.buffer != 0 {
		s.c.Send(s.buffer, bufferDestroy)
		_ = unix.Munmap(s.shared)
		s.buffer, s.shared, s.layout = 0, nil, layout{}
	}
	file, err := MemoryFile("")
	if err != nil {
		return err
	}
	defer file.Close()
	size := l.stride * l.height
	if err := file.Truncate(int64(size)); err != nil {
		return err
	}
	if s.shared, err = unix.Mmap(int(file.Fd()), 0, size, unix.PROT_READ, unix.MAP_SHARED); err != nil {
		return fmt.Errorf("cannot make room for the screen: %w", err)
	}
	pool := s.c.New(nil)
	s.c.Send(s.shm, shmCreatePool, pool, file, size)
	s.buffer, s.layout = s.c.New(nil), l
	s.c.Send(pool, poolCreateBuffer, s.buffer, 0, l.width, l.height, l.stride, l.format)
	s.c.Send(pool, poolDestroy)
	return s.c.Sync()
}

func (s *Screen) convert(m *image.RGBA, upsideDown bool) {
	l := s.layout
	if size := image.Rect(0, 0, l.width, l.height); m.Rect != size {
		*m = *image.NewRGBA(size)
	}
	red, blue := 2, 0
	if l.format == abgr8888 || l.format == xbgr8888 {
		red, blue = 0, 2
	}
	for y := range l.height {
		row := y
		if upsideDown {
			row = l.height - 1 - y
		}
		to, from := m.Pix[y*m.Stride:][:m.Stride], s.shared[row*l.stride:]
		for x := 0; x < len(to); x += 4 {
			to[x], to[x+1], to[x+2], to[x+3] = from[x+red], from[x+1], from[x+blue], math.MaxUint8
		}
	}
}
