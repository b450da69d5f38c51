package chromium

// Names returns the names and paths that Find tries.
func Names() []string { return candidates() }
