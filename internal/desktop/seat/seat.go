//go:build linux

// Package seat is the keyboard and pointer of a Wayland desktop.
//
// A compositor that has no devices gives no window the keyboard focus or a pointer. Virtual devices last only as long
// as the connection that made them, and each new keyboard takes the focus away for a moment, which closes menus. The
// desktop's shim therefore keeps one of each plugged in, and all input goes through it.
package seat

import (
	"fmt"
	"image"
	"net"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/offstage-dev/offstage/internal/desktop/keysym"
	"github.com/offstage-dev/offstage/internal/shim/jsonrpc"
	"github.com/offstage-dev/offstage/internal/system/ipc"
)

// MaxChords is the most chords that one call may press. The keymap has room for more than that.
const MaxChords = 50

// The service's name ends in its version, because a shim may be older than its clients.
const service = "Seat1"

// Socket returns the path at which a desktop's seat listens, given the path of its Wayland socket. It is outside the
// compositor's folder, which may belong to another user.
func Socket(display string) string { return filepath.Join(filepath.Dir(filepath.Dir(display)), "seat") }

// Seat is the shim's end.
type Seat struct {
	listener net.Listener

	mu      sync.Mutex
	devices *devices
	turn    *user // who may send keys and clicks, or nil
}

// Serve plugs the devices into the compositor whose socket is at display, and serves clients until Close.
func Serve(display string) (*Seat, error) {
	d, err := plugIn(display)
	if err != nil {
		return nil, err
	}
	listener, err := ipc.ListenAt(Socket(display))
	if err != nil {
		d.Close()
		return nil, err
	}
	s := &Seat{listener: listener, devices: d}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go s.serve(conn)
		}
	}()
	return s, nil
}

// Close unplugs the devices, after which the clients' calls fail. Call it once the compositor has exited.
func (s *Seat) Close() {
	_ = s.listener.Close()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.devices.Close()
	s.turn = nil
}

func (s *Seat) serve(conn net.Conn) {
	defer conn.Close()
	if _, err := ipc.PeerPID(conn); err != nil {
		return
	}
	u := &user{seat: s, buttons: map[byte]bool{}}
	jsonrpc.Services{service: u}.Serve(conn)
	u.leave()
}

// Ping returns once the compositor has answered.
func (s *Seat) Ping() error { return s.do(func(*devices) error { return nil }) }

// do calls f with the devices, and waits until the compositor has handled what f sent.
func (s *Seat) do(f func(*devices) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := f(s.devices); err != nil {
		return err
	}
	return s.devices.Sync()
}

// user is the RPC service of one client. Seat.mu guards its fields.
type user struct {
	seat    *Seat
	holds   bool // it has modifiers down
	buttons map[byte]bool
	typed   bool
}

type none struct{}

// The arguments of the service's methods.
type (
	strokes struct {
		Chords   []keysym.Chord
		UseLocks bool
	}
	motion struct{ To, Screen image.Point }
	press  struct {
		Button byte
		Down   bool
	}
	taps struct {
		Button byte
		Times  uint8
	}
)

// leave releases whatever the client left pressed, however it ended.
func (u *user) leave() {
	_ = u.seat.do(func(d *devices) error {
		for number, down := range u.buttons {
			if down {
				d.button(number, false, now())
			}
		}
		if u.holds {
			d.hold(nil, d.locked)
		}
		if u.seat.turn == u {
			u.seat.turn = nil
		}
		return nil
	})
}

// Turn takes the turn if it is free, or gives it up, and reports whether the client now has it.
func (u *user) Turn(take bool, has *bool) error {
	u.seat.mu.Lock()
	defer u.seat.mu.Unlock()
	if take && u.seat.turn == nil {
		u.seat.turn = u
	} else if !take && u.seat.turn == u {
		u.seat.turn = nil
	}
	*has = u.seat.turn == u
	return nil
}

func (u *user) Hold(modifiers keysym.Chord, _ *none) error {
	return u.seat.do(func(d *devices) error {
		u.holds = len(modifiers) > 0
		d.hold(modifiers, d.locked)
		return nil
	})
}

func (u *user) Press(s strokes, _ *none) error {
	if len(s.Chords) > MaxChords || slices.ContainsFunc(s.Chords, func(c keysym.Chord) bool { return len(c) == 0 }) {
		return fmt.Errorf("a call takes up to %d chords, none of them empty", MaxChords)
	}
	keys := make([]keysym.Sym, len(s.Chords))
	for i, chord := range s.Chords {
		keys[i] = chord[len(chord)-1]
	}
	return u.seat.do(func(d *devices) error {
		// Each client sends the keymap afresh, because sway replaces it when a program changes sway's settings.
		if d.keymap.include(keys) || !u.typed {
			err := d.sendKeymap()
			if u.typed = err == nil; err != nil {
				return err
			}
		}
		for _, chord := range s.Chords {
			d.strike(chord, s.UseLocks)
		}
		d.announce(d.locked, 0)
		return nil
	})
}

func (u *user) Move(m motion, _ *none) error {
	return u.seat.do(func(d *devices) error {
		d.move(m.To, m.Screen)
		return nil
	})
}

func (u *user) Button(p press, _ *none) error {
	return u.seat.do(func(d *devices) error {
		if u.buttons[p.Button] != p.Down { // the compositor counts presses and releases
			u.buttons[p.Button] = p.Down
			d.button(p.Button, p.Down, now())
		}
		return nil
	})
}

// Tap gives its clicks consecutive timestamps. Toolkits take a press with the same timestamp as the last for a
// duplicate, and one that a busy machine has delayed for a single click.
func (u *user) Tap(t taps, _ *none) error {
	return u.seat.do(func(d *devices) error {
		first := now()
		time.Sleep(time.Duration(t.Times) * time.Millisecond) // so that no timestamp is in the future
		for i := range uint32(t.Times) {
			if !u.buttons[t.Button] {
				d.button(t.Button, true, first+i)
			}
			d.button(t.Button, false, first+i)
			delete(u.buttons, t.Button)
		}
		return nil
	})
}
