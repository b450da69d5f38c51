//go:build windows

package windows

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/windows"

	"github.com/offstage-dev/offstage/internal/testing/rig"
)

func init() {
	// line prints its command line as it is, before any splitting.
	rig.Fixtures["line"] = func([]string) error {
		_, err := fmt.Println(windows.UTF16PtrToString(windows.GetCommandLine()))
		return err
	}
	// trap prints that it is ready. On Ctrl-C it prints a line, and exits with status 7.
	rig.Fixtures["trap"] = func([]string) error {
		interrupted := make(chan os.Signal, 1)
		signal.Notify(interrupted, os.Interrupt)
		fmt.Println("ready")
		<-interrupted
		fmt.Println("interrupted")
		os.Exit(7)
		return nil
	}
	// ctrl-c runs a command, presses Ctrl-C after its first line, and prints the rest and its status.
	rig.Fixtures["ctrl-c"] = func(args []string) error {
		_, _, _ = kernel32.NewProc("SetConsoleCtrlHandler").Call(0, 0) // this process may have inherited the setting that ignores Ctrl-C
		signal.Notify(make(chan os.Signal, 1), os.Interrupt)
		cmd := exec.Command(args[0], args[1:]...)
		cmd.Stderr = os.Stderr
		pipe, err := cmd.StdoutPipe()
		if err := errors.Join(err, cmd.Start()); err != nil {
			return err
		}
		output := bufio.NewReader(pipe)
		_, err = output.ReadString('\n')
		if err := errors.Join(err, windows.GenerateConsoleCtrlEvent(windows.CTRL_C_EVENT, 0)); err != nil {
			return err
		}
		_, err = output.WriteTo(os.Stdout)
		_ = cmd.Wait()
		fmt.Printf("status %#x\n", cmd.ProcessState.ExitCode())
		return err
	}
	// console runs a command with its console for output, and prints what is then on it.
	rig.Fixtures["console"] = func(args []string) (err error) {
		cmd := exec.Command(args[0], args[1:]...)
		if cmd.Stdout, err = os.OpenFile("CONOUT$", os.O_RDWR, 0); err != nil {
			return err
		}
		return errors.Join(cmd.Run(), printConsole())
	}
}

func TestCtrlCIsTheCommandsToDecideOn(t *testing.T) {
	r := newRig(t)
	rig.Equal(t, "a command that catches it", inConsole(r, "ctrl-c", "offstage", "run", "--", "fixture", "trap").Exits(0).Stdout, "interrupted\nstatus 0x7\n")
	direct := inConsole(r, "ctrl-c", "fixture", "sleep").Exits(0).Stdout
	rig.Equal(t, "one that does not", inConsole(r, "ctrl-c", "offstage", "run", "--", "fixture", "sleep").Exits(0).Stdout, direct)
	held := inConsole(r, "ctrl-c", "offstage", "run", "--hold-on-failure", "1h", "--", "fixture", "trap")
	rig.Equal(t, "one that would be held if it failed", held.Exits(0).Stdout, "interrupted\nstatus 0x7\n")
	rig.Equal(t, "the leases, of the broker that the first started", len(r.Status().Leases), 0)
	rig.Equal(t, "the brokers", strings.Count(r.Log(), "is serving"), 1)
}

func TestTheCommandSharesItsCallersConsole(t *testing.T) {
	r := newRig(t)
	rig.Equal(t, "the console", inConsole(r, "console", "offstage", "run", "--", "fixture", "args", "é").Exits(0).Stdout, "[\"é\"]\n")
}

func TestAllOfAnExitCodeComesBack(t *testing.T) {
	newRig(t).Exits(0xc0000005, "offstage", "run", "--", "fixture", "exit", 0xc0000005)
}

func TestAProgramGetsItsCommandLineAsItWasTyped(t *testing.T) {
	r := newRig(t)
	const typed = `line  /x:"a b"   "c"d ""`
	cmd := r.Command("offstage")
	cmd.SysProcAttr = &syscall.SysProcAttr{CmdLine: `offstage run --tag "a b" -- fixture ` + typed}
	rig.Equal(t, "the command line", r.Launch(cmd).Exits(0).Stdout, "fixture "+typed+"\n")
}

func TestABatchFilesArgumentsStayText(t *testing.T) {
	r := newRig(t)
	rig.Need(t, "node")
	r.Write("args.js", "console.log(JSON.stringify(process.argv.slice(2)))")
	r.Write(`my tools (x86)\pass.cmd`, "@node args.js %*\r\n@exit /b 3\r\n")
	args := []string{"plain", "", "a b", "a&echo b", "c|d", ">e", "^f", "(g)", "!PATH!", "h,i;j=k", `C:\my dir\`, `say "hi" & bye`, "é"}
	if !underWine { // Wine's cmd.exe expands a line twice
		args = append(args, "%PATH%", "100%")
	}
	rig.Equal(t, "the arguments", rig.Decode[[]string](t, r.Exits(3, "offstage", "run", "--", "my tools (x86)/pass", args).Stdout), args)
	rig.Match(t, r.Exits(126, "offstage", "run", "--", "my tools (x86)/pass", "two\nlines").Stderr, `line break`)
}

func TestNpmTest(t *testing.T) {
	r := newRig(t)
	rig.Need(t, "npm")
	r.Setenv("npm_config_update_notifier", "false")
	r.Write("package.json", `{"scripts": {"test": "fixture desktop && fixture env PORT && fixture exit"}}`)
	said := r.Exits(5, "offstage", "run", "--port", "PORT", "--", "npm", "test", "--silent", "--", 5).Stdout
	rig.Match(t, said, fmt.Sprintf(`(?m)^%s1\n%d\n`, r.Status().Broker.Prefix, r.FirstPort))
}

func TestAFileThatIsNoProgramCannotBeRun(t *testing.T) {
	r := newRig(t)
	rig.Match(t, r.Exits(126, "offstage", "run", "--", r.Write("text.exe", "text")).Stderr, `text.exe cannot be run`)
}
