// Package port checks whether a TCP port is free.
package port

// Free reports whether a server could currently bind the port on any address.
func Free(port int) (bool, error) { return free(port) }

// Reusable is like Free, but ignores the connections that a server which has exited left behind, such as those in
// TIME_WAIT, if they would not keep that server from binding the port again.
func Reusable(port int) (bool, error) { return reusable(port) }

// Ephemeral returns the range from which the OS assigns ports automatically, or zeros if it is not known.
func Ephemeral() (first, last int) { return ephemeral() }
