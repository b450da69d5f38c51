package peer

import "errors"

// macOS publishes the owners of sockets only in the kernel's private structures.

type socket struct{ user User }

func find(Conn) (socket, error) { return socket{}, errors.ErrUnsupported }

func (socket) openIn(func(pid int) bool) bool { return false }
