package run

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/offstage-dev/offstage/internal/util/text"
)

// These limit how much of a log is printed to explain a failure.
const tailLines, tailBytes, tailLineLength = 30, 16 << 10, 500

// printLogTail prints the end of a detached command's log to standard error.
func printLogTail(path string, lease int64) {
	latest := readEnd(path, tailBytes)
	lines := lastLines(readEnd(path+".old", tailBytes-len(latest)) + latest)
	if len(lines) == 0 {
		printMessage("the command printed nothing")
		return
	}
	printMessage("the command's log ends as follows; offstage logs %d prints all of it", lease)
	fmt.Fprintln(os.Stderr, "  "+strings.Join(lines, "\n  "))
}

// readEnd returns the last n bytes of a file, or "" if it cannot be read.
func readEnd(path string, n int) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	_, _ = file.Seek(-int64(n), io.SeekEnd) // this fails for a shorter file, which is then read from its start
	end, _ := io.ReadAll(io.LimitReader(file, int64(n)))
	return string(end)
}

// terminalSequence matches the sequences that set colours and move the cursor, which dev servers print even to a file.
var terminalSequence = text.Pattern(`\x1b\[[0-?]*[ -/]*[@-~]`)

// lastLines returns the last lines of output that are not blank, in a form that is safe to print on a terminal.
func lastLines(output string) (lines []string) {
	output = strings.ReplaceAll(terminalSequence().ReplaceAllString(output, ""), "\t", "    ")
	for line := range strings.FieldsFuncSeq(output, func(c rune) bool { return c == '\n' || c == '\r' }) {
		if strings.TrimSpace(line) != "" {
			lines = append(lines, text.Safe(text.Abridge(line, tailLineLength)))
		}
	}
	return lines[max(0, len(lines)-tailLines):]
}
