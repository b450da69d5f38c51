//go:build linux

package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/coder/websocket"

	"github.com/offstage-dev/offstage/internal/browser/devtools"
	"github.com/offstage-dev/offstage/protocol"
)

func init() { register("gateway", gateway) }

// gateway measures the gateway's overhead. It sends the same commands to one tab, alternately through the gateway and
// directly to a debugging port, which only this benchmark gives the browser.
func gateway(l *lab) []figure {
	l.run("offstaged", "start", "--browser-arg", "--remote-debugging-port=0")
	grant, err := l.connect().Lease(l.ctx, protocol.LeaseRequest{Browser: &protocol.BrowserRequest{Headless: true}})
	check(err)
	l.sleep(3 * time.Second) // let the browser and the new spare finish starting
	text, err := os.ReadFile(filepath.Join(l.home, "browsers", grant.Browser.Surface, "data", "DevToolsActivePort"))
	check(err)
	port, _, _ := strings.Cut(string(text), "\n")
	c, err := devtools.Dial(l.ctx, grant.Browser.CDPURL)
	check(err)
	defer c.Close()
	tabs, err := c.Tabs(l.ctx)
	check(err)
	var sockets [2]*websocket.Conn
	for i, base := range []string{grant.Browser.CDPURL, "http://127.0.0.1:" + port} {
		sockets[i], _, err = websocket.Dial(l.ctx, base+"/devtools/page/"+tabs[0].ID, nil) //nolint:bodyclose // the library closes it
		check(err)
		sockets[i].SetReadLimit(-1)
		l.cleanup(func() { _ = sockets[i].CloseNow() })
	}

	compare := func(rounds int, expression string) (through, direct time.Duration) {
		command := fmt.Appendf(nil, `{"id":1,"method":"Runtime.evaluate","params":{"expression":%q}}`, expression)
		var samples [2][]time.Duration
		for range rounds {
			for i, ws := range sockets {
				began := time.Now()
				check(ws.Write(l.ctx, websocket.MessageText, command))
				_, reply, err := ws.Reader(l.ctx)
				check(err)
				_, err = io.Copy(io.Discard, reply)
				check(err)
				samples[i] = append(samples[i], time.Since(began))
			}
		}
		return median(samples[0]), median(samples[1])
	}
	through, direct := compare(2001, "1")
	bigThrough, bigDirect := compare(15, "'x'.repeat(20e6)")
	ratio := float64(bigThrough) / float64(bigDirect)
	return []figure{{
		what: "a CDP round trip (median)", ours: fmt.Sprintf("%.2f ms", through.Seconds()*1000), peer: fmt.Sprintf("%.2f ms, direct", direct.Seconds()*1000),
		target: "under 0.3 ms more", met: through-direct < 300*time.Microsecond,
	}, {
		what: "a 20 MB reply (median)", ours: fmt.Sprintf("%s (%.2fx)", ms(bigThrough), ratio), peer: ms(bigDirect) + ", direct",
		target: "within 1.25x", met: ratio <= 1.25,
	}}
}
