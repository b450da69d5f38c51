// Package port tells whether a TCP port is free.
package port

// Free says whether a server could bind the port on any address just now.
func Free(port int) (bool, error) { return free(port) }

// Ephemeral returns the range that the OS picks from by itself, or zeros if it is not known.
func Ephemeral() (first, last int) { return ephemeral() }
