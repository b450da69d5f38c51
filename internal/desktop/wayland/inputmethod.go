//go:build linux

package wayland

import "context"

// The requests and events of input-method-unstable-v2.
const (
	methodsGetMethod                                                = 0
	methodCommitString, methodCommit                                = 0, 3
	methodActivate, methodDeactivate, methodDone, methodUnavailable = 0, 1, 5, 6
)

// InputMethod inserts text into the field that has the focus, as a character picker does.
type InputMethod struct {
	c      *Conn
	method Object
	// serial counts the done events, each of which makes pending the active state.
	serial          uint32
	pending, active bool
}

// OpenInputMethod becomes the input method of the compositor at path, until Close or the end of ctx. If the desktop
// has an input method already, this one is never active.
func OpenInputMethod(ctx context.Context, path string) (*InputMethod, error) {
	c, err := Dial(ctx, path)
	if err != nil {
		return nil, err
	}
	m := &InputMethod{c: c}
	methods, seat := c.Bind("zwp_input_method_manager_v2", 1), c.Bind("wl_seat", 1)
	m.method = c.New(func(e *Event) {
		switch e.Opcode {
		case methodActivate:
			m.pending = true
		case methodDeactivate, methodUnavailable:
			m.pending = false
		case methodDone:
			m.serial, m.active = m.serial+1, m.pending
		}
	})
	c.Send(methods, methodsGetMethod, seat, m.method)
	if err := c.Sync(); err != nil {
		c.Close()
		return nil, err
	}
	return m, nil
}

// Close disconnects.
func (m *InputMethod) Close() { m.c.Close() }

// Insert inserts a short text, and reports whether it could. It can once the program that has the focus has noticed
// the input method, and only if that program wants one.
func (m *InputMethod) Insert(text string) (bool, error) {
	if err := m.c.Sync(); err != nil || !m.active {
		return false, err
	}
	m.c.Send(m.method, methodCommitString, text)
	m.c.Send(m.method, methodCommit, m.serial)
	return true, m.c.Sync()
}
