package run

// startServer does nothing, because xvfb-run exists only on Linux.
func (o *owner) startServer(*startMsg, <-chan controlMsg) (stop func(), ok bool) {
	return func() {}, true
}

// sweepServers does nothing.
func sweepServers() {}
