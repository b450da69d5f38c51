//go:build windows

package windows

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/coder/websocket"
	"golang.org/x/sys/windows"

	"github.com/offstage-dev/offstage/internal/rig"
)

// The test binary is also a stand-in for chrome.exe, of which there is none that
// Wine could be given. It has just Chromium's habits on Windows: its pipe's handles
// in a flag, its lock, its port file and a window. e2e/portable has the real one.
func init() {
	if filepath.Base(os.Args[0]) == "chrome.exe" {
		fmt.Fprintln(os.Stderr, playChrome())
		os.Exit(1)
	}
}

// whereabouts are the stand-in's answer to any command that the broker has no use for.
type whereabouts struct {
	PID           int
	Desktop, Data string
}

// savedFile is what the stand-in leaves in its data folder if it is closed gracefully.
const savedFile = "saved"

func playChrome() error {
	flags := map[string]string{}
	for _, arg := range os.Args[1:] {
		name, value, _ := strings.Cut(arg, "=")
		flags[name] = value
	}
	data := flags["--user-data-dir"]
	var in, out uintptr
	if _, err := fmt.Sscanf(flags["--remote-debugging-io-pipes"], "%d,%d", &in, &out); err != nil {
		return err
	}
	if _, err := lockProfile(data); err != nil {
		return err
	}
	if _, headless := flags["--headless"]; !headless {
		if err := rig.ShowWindow(ownDesktop()); err != nil {
			return err
		}
	}
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(data, "DevToolsActivePort"), fmt.Appendln(nil, listener.Addr().(*net.TCPAddr).Port), 0o600); err != nil {
		return err
	}
	go func() {
		commands, replies := bufio.NewReader(os.NewFile(in, "commands")), os.NewFile(out, "replies")
		for {
			command, err := commands.ReadString(0)
			if err != nil || strings.Contains(command, "Browser.close") {
				_ = os.WriteFile(filepath.Join(data, savedFile), nil, 0o600)
				os.Exit(0)
			}
			_, _ = replies.Write(append(answer([]byte(strings.TrimSuffix(command, "\x00")), data), 0))
		}
	}()
	return http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/json/version" {
			fmt.Fprintf(w, `{"webSocketDebuggerUrl":"ws://%s/devtools/browser/1"}`, listener.Addr())
			return
		}
		ws, err := websocket.Accept(w, r, nil)
		for err == nil {
			var command []byte
			if _, command, err = ws.Read(context.Background()); err == nil {
				err = ws.Write(context.Background(), websocket.MessageText, answer(command, data))
			}
		}
	}))
}

func answer(command []byte, data string) []byte {
	var c struct {
		ID     int
		Method string
	}
	_ = json.Unmarshal(command, &c)
	var result any = whereabouts{os.Getpid(), ownDesktop(), data}
	if strings.HasPrefix(c.Method, "Target.") {
		result = json.RawMessage(`{"targetId":"tab","targetInfos":[{"targetId":"tab","type":"page"}]}`)
	}
	reply, _ := json.Marshal(map[string]any{"id": c.ID, "result": result})
	return reply
}

func lockProfile(dir string) (windows.Handle, error) {
	return windows.CreateFile(windows.StringToUTF16Ptr(filepath.Join(dir, "lockfile")), windows.GENERIC_WRITE, windows.FILE_SHARE_READ,
		nil, windows.CREATE_ALWAYS, windows.FILE_FLAG_DELETE_ON_CLOSE, 0)
}
