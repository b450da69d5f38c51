package proc

// Args returns nil, because Windows keeps a command line in the memory of its own process.
func Args(int) []string { return nil }
