package daemon

import (
	"os"
	"strings"
	"unicode/utf16"

	"golang.org/x/sys/windows"

	"github.com/offstage-dev/offstage/internal/system/proc"
)

var (
	kernel32      = windows.NewLazySystemDLL("kernel32.dll")
	attachConsole = kernel32.NewProc("AttachConsole")
	freeConsole   = kernel32.NewProc("FreeConsole")
)

// printTo writes to the file if the caller has redirected our output, and otherwise to the caller's console,
// which a windowless program does not inherit. It attaches to the console only for the write, because closing
// a console ends every process that is attached to it.
func printTo(to *os.File, lines string) {
	if lines = strings.ReplaceAll(lines, "\n", "\r\n"); lines == "" {
		return
	}
	if _, err := to.WriteString(lines); err == nil {
		return
	}
	const parentProcess = 1<<32 - 1 // ATTACH_PARENT_PROCESS
	if attached, _, _ := attachConsole.Call(parentProcess); attached != 0 {
		defer func() { _, _, _ = freeConsole.Call() }()
	}
	console, err := windows.CreateFile(windows.StringToUTF16Ptr("CONOUT$"), windows.GENERIC_READ|windows.GENERIC_WRITE,
		windows.FILE_SHARE_READ|windows.FILE_SHARE_WRITE, nil, windows.OPEN_EXISTING, 0, 0)
	if err != nil {
		return
	}
	defer windows.Close(console)
	wide := utf16.Encode([]rune(lines))
	_ = windows.WriteConsole(console, &wide[0], uint32(len(wide)), new(uint32), nil)
}

// endWithLauncher calls stop when the "offstage mcp" that started this process has gone. A host knows only of that
// process, and kills it to end the server.
func endWithLauncher(stop func()) {
	launcher, err := proc.Open(os.Getppid())
	go func() {
		if err == nil {
			_ = launcher.Wait()
		}
		stop()
	}()
}
