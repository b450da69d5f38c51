package video

import (
	"testing"
	"time"
)

func TestAFullReelKeepsItsBeginningAndAllOfItsEnd(t *testing.T) {
	const added = 5000
	for size, whole := range map[int]int{10: maxShots / 3, 1 << 20: 20} {
		var r Reel
		picture := make([]byte, size)
		for i := range added {
			r.Add(picture, time.Duration(i))
		}
		if len(r.shots) > maxShots || r.bytes > maxReelBytes || r.bytes != size*len(r.shots) {
			t.Errorf("it has %d pictures of %d bytes, and counts %d bytes", len(r.shots), size, r.bytes)
		}
		if first, late := r.shots[0].at, r.shots[len(r.shots)-whole].at; first != 0 || late != time.Duration(added-whole) {
			t.Errorf("it begins at %d, and its last %d pictures begin at %d", first, whole, late)
		}
	}
}
