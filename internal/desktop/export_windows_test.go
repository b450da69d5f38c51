package desktop

import "testing"

// Handle exports handle so that a fake station can return one.
type Handle = handle

// UseStation makes the pools that a test opens use fake instead of the Win32 API.
func UseStation(t *testing.T, fake station) {
	was := system
	system = fake
	t.Cleanup(func() { system = was })
}
