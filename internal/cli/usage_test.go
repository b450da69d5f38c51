package cli

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
)

// refused runs a command line in this process, and checks its exit status and message, and that it started no broker.
func refused(t *testing.T, commandLine string, status int, message string) {
	t.Helper()
	home := t.TempDir()
	t.Setenv("OFFSTAGE_HOME", home)
	t.Setenv("PATH", home) // so that nothing is run even if the mistake goes unnoticed
	stderr, err := os.Create(filepath.Join(t.TempDir(), "stderr"))
	rig.Check(t, err)
	defer stderr.Close()
	defer func(original *os.File) { os.Stderr = original }(os.Stderr)
	os.Stderr = stderr

	rig.Equal(t, "the status of "+commandLine, Main(strings.Fields(commandLine)), status)
	printed, err := os.ReadFile(stderr.Name())
	rig.Check(t, err)
	rig.Match(t, string(printed), "^offstage: .*"+message)
	files, err := os.ReadDir(home)
	rig.Check(t, err)
	rig.Equal(t, "the number of files that "+commandLine+" made", len(files), 0)
}

// These commands exit with 125, so that a mistake cannot be taken for a status of the command that they run.
func TestAMistakeInRunOrExecIsNamed(t *testing.T) {
	for args, message := range map[string]string{
		"run":                                     `give a command`,
		"run --bogus -- true":                     `--bogus`,
		"run --timeout soon -- true":              `--timeout`,
		"run --timeout -1s -- true":               `--timeout`,
		"run --port A=B -- true":                  `A=B`,
		"run --port 8080 -- true":                 `8080`,
		"run --port A --port A -- true":           `--port A is given twice`,
		"run --no-wait --wait-timeout 1s -- true": `--no-wait`,
		"run --no-desktop --wm -- true":           `--no-desktop`,
		"run --ttl 5s -- true":                    `--ttl needs --url`,
		"run --retain -- true":                    `need --profile`,
		"run --screenshot a.png -- true":          `--screenshot needs --timeout`,
		"run --no-desktop --record a.mp4 -- true": `--record`,
		"exec":           `give a lease`,
		"exec 1":         `give a lease`,
		"exec 1 --":      `give a command`,
		"exec 0 -- true": `"0" is not`,
		"run --on-demand --profile p --retain -- true": `--on-demand cannot go with --retain`,
		"ask": `give a message`,
	} {
		refused(t, "offstage "+args, 125, message)
	}
}

func TestAMistakeInAServersFlagsIsNamed(t *testing.T) {
	for flags, message := range map[string]string{
		"--stable-ports":              `--stable-ports needs a port`,
		"--dpi 0":                     `--dpi takes`,
		"--dpi 96 --no-desktop":       `--no-desktop cannot go with .*--dpi`,
		"--port A --ready A":          `--ready needs --detach`,
		"--detach --ready-timeout 1s": `--ready-timeout needs --ready`,
		"--detach --port A --ready A --ready-timeout 0": `more than 0`,
		"--detach --port A --ready A --ready B/health":  `add --port B\n`,
		"--detach --port A --ready 3000":                `NAME of a --port`,
		"--detach --port A --ready http://localhost/":   `NAME of a --port`,
		"--detach --port A --ready A/\x1b":              `control characters`,
	} {
		refused(t, "offstage run "+flags+" -- true", 125, message)
	}
}

func TestAValueThatCannotBeParsedIsExplained(t *testing.T) {
	for flags, message := range map[string]string{
		"--dpi abc":                  `--dpi is "abc"; give a whole number\n`,
		"--dpi 99999999999999999999": `--dpi "9+" is out of range\n`,
		"--wayland --scale 1,5":      `--scale is "1,5"; give a number, such as 2 or 1.5\n`,
		"--hold-on-failure 10":       `--hold-on-failure is "10"; give a time with a unit`,
		"--firefox=yes":              `--firefox is "yes"; give true or false\n`,
	} {
		refused(t, "offstage run "+flags+" -- true", 125, message)
	}
	refused(t, "offstage open --name a --idle-timeout 1d", 2, `--idle-timeout is "1d"; give a time with a unit`)
}

func TestAMistakeInAnotherCommandIsNamed(t *testing.T) {
	for args, message := range map[string]string{
		"open": `give the lease a name`, "open --name a xterm": `takes no command`, "logs": `give a lease`, "answer": `give the lease`,
		"bogus": `bogus`, "ps --bogus": `--bogus`, "ps extra": `extra`,
		"end": `exactly one`, "end 0": `"0" is not`, "end 1 --slot 1": `exactly one`,
	} {
		refused(t, "offstage "+args, 2, message)
	}
}

func TestAMistakeInXvfbRunIsNamed(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("xvfb-run is for Linux")
	}
	for flag, message := range map[string]string{
		"-pXDM-AUTHORIZATION-1": `--xauth-protocol "XDM-AUTHORIZATION-1"`,
		"-n:99":                 `--server-num ":99"`,
		"-n70000":               `--server-num "70000"`,
		"-eno/such/folder":      `--error-file.*no/such/folder`,
		"-x":                    `-x`,
	} {
		refused(t, "offstage xvfb-run "+flag+" true", 1, message)
	}
}
