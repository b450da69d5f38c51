//go:build linux

package upgrade

import (
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/offstage-dev/offstage/internal/testing/rig"
)

func TestAReleasedDesktopCanBeTakenOver(t *testing.T) {
	m := newMachine(t)
	rig.Need(t, "xterm")
	rig.Need(t, "x11vnc")
	lease := m.Must(m.oldCLI, "run", "--detach", "--", "xterm", "-e", "sh", "-c", "cat >typed")
	m.install("offstaged", rig.Program("offstaged"))
	m.Must("offstage", "restart")
	m.Must("offstage", "windows", lease, "--wait", "--timeout", rig.Timeout.String())

	link := rig.Match(t, m.Must("offstage", "ui", "--print"), `(.*)/#key=(\w+)`)
	page, _, err := websocket.Dial(m.Context(), link[1]+"/ui/view/lease-"+lease, &websocket.DialOptions{Subprotocols: []string{"offstage", "key." + link[2]}}) //nolint:bodyclose // the library closes it
	rig.Check(t, err)
	defer func() { _ = page.CloseNow() }()
	_, _, err = page.Read(m.Context()) // x11vnc's greeting
	rig.Check(t, err)
	for _, message := range []string{`{"input": {"type": "text", "text": "unasked"}}`, `{"control": true}`, `{"input": {"type": "text", "text": "Hello\n"}}`} {
		rig.Check(t, page.Write(m.Context(), websocket.MessageText, []byte(message)))
	}
	rig.Await(t, "a line to be typed", func() bool { return strings.HasSuffix(m.Read("typed"), "\n") })
	rig.Equal(t, "what was typed", m.Read("typed"), "Hello\n")
	m.Must("offstage", "end", lease)
}
