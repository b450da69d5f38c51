//go:build unix

package firefox

import (
	"context"
	"fmt"
	"net"
	"os"
	"strings"
	"testing"
)

// pretend plays a debugging server that gives each request the next of replies. If start is not "", it then plays the agent,
// and gives that answer to its first command.
func pretend(server net.Listener, dir sockets, replies []string, start string) {
	conn, err := server.Accept()
	if err != nil {
		return
	}
	defer conn.Close()
	_ = WritePacket(conn, []byte(`{"from":"root"}`))
	for _, reply := range replies {
		_, _ = ReadPacket(conn)
		_ = WritePacket(conn, []byte(reply))
	}
	if start == "" {
		return
	} else if agent, err := net.Dial("unix", dir.path("agent")); err == nil {
		defer agent.Close()
		_, _ = ReadPacket(agent)
		_ = WritePacket(agent, []byte(start))
	}
}

func TestAFirefoxWhoseInternalsDifferIsNamedAsSuch(t *testing.T) {
	const process, target = `{"from":"root","processDescriptor":{"actor":"p"}}`, `{"from":"p","process":{"consoleActor":"c"}}`
	const result, advice = `{"from":"c","type":"evaluationResult"`, "); upgrade offstage, or name Firefox ESR"
	for _, c := range []struct {
		replies     []string
		start, want string
	}{
		{[]string{`{"from":"root","error":"unrecognizedPacketType","message":"what?"}`}, "", "what?" + advice},
		{[]string{`{"from":"root","renamed":{"actor":"p"}}`}, "", "getTarget" + advice},
		{[]string{process, target, result + `,"hasException":true,"exceptionMessage":"no module"}`}, "", "no module" + advice},
		{[]string{process, target, result + "}"}, `{"id":1,"error":"x is undefined","unexpected":true}`, "x is undefined" + advice},
		{[]string{process, target, result + "}"}, `{"id":1,"error":"it has no flag -x"}`, "<it has no flag -x>"},
	} {
		dir, err := os.MkdirTemp("/tmp", "offstage-") // a test's own folder can be too long for a socket's path
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = os.RemoveAll(dir) })
		server, err := net.Listen("unix", sockets(dir).path(debuggerSocket))
		if err != nil {
			t.Fatal(err)
		}
		go pretend(server, sockets(dir), c.replies, c.start)
		if got := fmt.Sprintf("<%v>", NewLink(dir).Connect(context.Background(), Use{})); !strings.Contains(got, c.want) {
			t.Errorf("got %s, want %q", got, c.want)
		}
		_ = server.Close()
	}
}
