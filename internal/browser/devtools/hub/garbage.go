package hub

import (
	"runtime/debug"
	"sync"
	"time"
)

const (
	// worthReturning is how many bytes of messages must have passed before memory is returned to the system.
	worthReturning = 256 << 10
	// quietTime is how long the traffic must have stayed below that amount.
	quietTime = 2 * time.Second
)

// garbage returns memory to the system after a burst of messages. Otherwise an idle shim would stay as large as its
// longest message for minutes, because Go collects garbage only as a program allocates.
var garbage collector

type collector struct {
	mu    sync.Mutex
	bytes int
	timer *time.Timer
}

func (c *collector) add(bytes int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.bytes += bytes; c.bytes < worthReturning {
		return
	}
	if c.bytes = 0; c.timer == nil {
		c.timer = time.AfterFunc(quietTime, debug.FreeOSMemory)
	} else {
		c.timer.Reset(quietTime)
	}
}
