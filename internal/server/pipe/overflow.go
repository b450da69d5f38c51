package pipe

import (
	"bytes"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/offstage-dev/offstage/internal/server/wire"
)

const (
	// maxOverflow is how many connections beyond MaxConnections may be open, so that a client can still stop
	// a full broker.
	maxOverflow = 64
	// firstRequestTimeout is how long an overflow connection has to send its first request.
	firstRequestTimeout = time.Second
	// silenceMemory is how long a process that missed firstRequestTimeout is then rejected without waiting.
	silenceMemory = 5 * time.Second
)

// overflow examines the clients that connect when the broker is at its limit.
type overflow struct {
	mu          sync.Mutex
	silentPID   int
	silentUntil time.Time
}

// wantsToStop reads a client's first request. It reports whether that is a stop, or a hello whose client name
// ends in the word "stop", as in "offstage stop". It also returns the bytes that it read.
func (o *overflow) wantsToStop(conn net.Conn, pid int) (read []byte, ok bool) {
	o.mu.Lock()
	silent := pid == o.silentPID && time.Now().Before(o.silentUntil)
	o.mu.Unlock()
	if silent {
		return nil, false
	}
	_ = conn.SetReadDeadline(time.Now().Add(firstRequestTimeout))
	defer func() { _ = conn.SetReadDeadline(time.Time{}) }()
	read = make([]byte, 0, 1024)
	for !bytes.Contains(read, []byte("\n")) && len(read) < cap(read) {
		n, err := conn.Read(read[len(read):cap(read)])
		if err != nil {
			o.mu.Lock()
			o.silentPID, o.silentUntil = pid, time.Now().Add(silenceMemory)
			o.mu.Unlock()
			return nil, false
		}
		read = read[:len(read)+n]
	}
	line, _, _ := bytes.Cut(read, []byte("\n"))
	m, _ := wire.Parse(line)
	return read, m.Text("op") == "stop" || m.Text("op") == "hello" && strings.HasSuffix(" "+m.Text("client"), " stop")
}
