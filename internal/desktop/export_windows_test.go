package desktop

import "testing"

// Handle is for a fake station to return.
type Handle = handle

// UseStation gives the pools that a test opens a Win32 of its own.
func UseStation(t *testing.T, fake station) {
	was := system
	system = fake
	t.Cleanup(func() { system = was })
}
