package unread

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestTheLimitHoldsAndTheCostliestMessagesGoFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := budget{limit: 1 << 20}
		var dropped []string
		hold := func(name string, data []byte) func() {
			time.Sleep(time.Second)
			release := b.hold(data, func() { dropped = append(dropped, name) })
			if b.used > b.limit {
				t.Fatalf("%d bytes are held after %s", b.used, name)
			}
			return release
		}
		expect := func(want ...string) {
			t.Helper()
			if slices.Sort(dropped); !slices.Equal(dropped, want) {
				t.Fatalf("dropped %q, want %q", dropped, want)
			}
			dropped = nil
		}
		shared := make([]byte, 400<<10)
		releases := []func(){hold("small", make([]byte, 100)), hold("a", shared), hold("b", shared[1:]), hold("c", make([]byte, 400<<10))}
		hold("read", shared)()
		expect()
		releases = append(releases, hold("d", make([]byte, 400<<10)))
		expect("a", "b")
		releases = append(releases, hold("oversized", make([]byte, 2<<20)))
		expect("c", "d", "small")
		hold("passing", make([]byte, 100))()
		expect()
		for _, release := range releases {
			release()
		}
		if b.used != 0 || len(b.messages) != 0 {
			t.Fatalf("%d bytes are still held", b.used)
		}
	})
}
