//go:build windows

package windows

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/windows"

	"github.com/offstage-dev/offstage/internal/testing/rig"
)

// The test binary also acts as a fake chrome.exe, because no real one is available under Wine. It imitates only what
// Chromium does on Windows: it takes its pipe's handles from a flag, takes a lock and opens a
// window. The tests in e2e/portable use the real browser.
func init() {
	if filepath.Base(os.Args[0]) == "chrome.exe" {
		fmt.Fprintln(os.Stderr, playChrome())
		os.Exit(1)
	}
}

// whereabouts is the fake's reply to any command that the broker does not use.
type whereabouts struct {
	PID           int
	Desktop, Data string
}

// savedFile is the file that the fake writes in its data folder if it is closed gracefully.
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
	commands, replies := bufio.NewReader(os.NewFile(in, "commands")), os.NewFile(out, "replies")
	for {
		command, err := commands.ReadString(0)
		if err != nil || strings.Contains(command, "Browser.close") {
			_ = os.WriteFile(filepath.Join(data, savedFile), nil, 0o600)
			os.Exit(0)
		}
		_, _ = replies.WriteString(answer(strings.TrimSuffix(command, "\x00"), data))
	}
}

// answer returns the messages with which the fake answers a command.
func answer(command, data string) (messages string) {
	var c struct {
		ID                int
		Method, SessionID string
	}
	_ = json.Unmarshal([]byte(command), &c)
	end := "}\x00"
	if c.SessionID != "" {
		end = fmt.Sprintf(`,"sessionId":%q%s`, c.SessionID, end)
	}
	result, _ := json.Marshal(whereabouts{os.Getpid(), ownDesktop(), data})
	if strings.HasPrefix(c.Method, "Target.attachTo") {
		result = fmt.Appendf(nil, `{"sessionId":"S%d"}`, c.ID)
		messages = fmt.Sprintf(`{"method":"Target.attachedToTarget","params":%s%s`, result, end)
	} else if strings.HasPrefix(c.Method, "Target.") {
		result = []byte(`{"targetId":"tab","targetInfos":[{"targetId":"tab","type":"page"}]}`)
	}
	return messages + fmt.Sprintf(`{"id":%d,"result":%s%s`, c.ID, result, end)
}

func lockProfile(dir string) (windows.Handle, error) {
	return windows.CreateFile(windows.StringToUTF16Ptr(filepath.Join(dir, "lockfile")), windows.GENERIC_WRITE, windows.FILE_SHARE_READ,
		nil, windows.CREATE_ALWAYS, windows.FILE_FLAG_DELETE_ON_CLOSE, 0)
}
