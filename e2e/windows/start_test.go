//go:build windows

package windows

import (
	"debug/pe"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/offstage-dev/offstage/internal/system/proc"
	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

func init() {
	// job runs a command in a job object that ends with the fixture. An argument says whether processes may break away
	// from the job.
	rig.Fixtures["job"] = func(args []string) error {
		job, err := windows.CreateJobObject(nil, nil)
		if err != nil {
			return err
		}
		limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
		if args[0] == "open" {
			limits.BasicLimitInformation.LimitFlags |= windows.JOB_OBJECT_LIMIT_BREAKAWAY_OK
		}
		_, err = windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation, uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
		if err := errors.Join(err, windows.AssignProcessToJobObject(job, windows.CurrentProcess())); err != nil {
			return err
		}
		if err := exec.Command(args[1], args[2:]...).Run(); err != nil {
			return err
		}
		return rig.Fixtures["linger"](nil)
	}
	// screen runs a command with no standard handles, as cmd.exe runs a windowless one, and prints what is then on its console.
	rig.Fixtures["screen"] = func(args []string) error {
		var started windows.ProcessInformation
		startup := windows.StartupInfo{Cb: uint32(unsafe.Sizeof(windows.StartupInfo{})), Flags: windows.STARTF_USESTDHANDLES}
		if err := windows.CreateProcess(nil, windows.StringToUTF16Ptr(windows.ComposeCommandLine(args)), nil, nil, false, 0, nil, nil, &startup, &started); err != nil {
			return err
		}
		_, _ = windows.WaitForSingleObject(started.Process, windows.INFINITE)
		return printConsole()
	}
}

var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION // this must not be on a stack, which may move

func printConsole() error {
	console, err := os.OpenFile("CONOUT$", os.O_RDWR, 0)
	if err != nil {
		return err
	}
	var text [1000]uint16
	if ok, _, err := kernel32.NewProc("ReadConsoleOutputCharacterW").Call(console.Fd(), uintptr(unsafe.Pointer(&text)), uintptr(len(text)), 0, uintptr(unsafe.Pointer(new(uint32)))); ok == 0 {
		return err
	}
	fmt.Println(strings.TrimSpace(windows.UTF16ToString(text[:])))
	return console.Close()
}

func TestOnlyTheCommandLineHasAConsole(t *testing.T) {
	for program, want := range map[string]uint16{"offstaged": pe.IMAGE_SUBSYSTEM_WINDOWS_GUI, "offstage": pe.IMAGE_SUBSYSTEM_WINDOWS_CUI} {
		file, err := pe.Open(rig.Program(program))
		rig.Check(t, err)
		defer file.Close()
		rig.Equal(t, program+"'s subsystem", file.OptionalHeader.(*pe.OptionalHeader64).Subsystem, want)
	}
}

func TestTheBrokerWritesToItsCallersConsole(t *testing.T) {
	r := newRig(t)
	rig.Match(t, inConsole(r, "screen", "offstaged", "status").Exits(0).Stdout, `^offstaged: no broker is running`)
	r.Broker()
	rig.Match(t, inConsole(r, "screen", "offstaged", "status").Exits(0).Stdout, `^\{"ok":true,"broker":`)
}

func TestStartLeavesItsCallersJobTreeAndFolder(t *testing.T) {
	r := newRig(t)
	folder := filepath.Dir(r.Write(`project\file`, ""))
	cmd := r.Command("fixture", "job", "open", "offstaged", "start")
	cmd.Dir = folder
	caller := r.Launch(cmd)
	caller.Line()
	pid := r.Status().Broker.PID
	rig.Equal(t, "the broker's ancestors", proc.Ancestors(pid), nil)
	caller.Kill()
	rig.Await(t, "the caller's folder to be free", func() bool { return os.RemoveAll(folder) == nil })
	rig.Equal(t, "the broker", r.Status().Broker.PID, pid)
}

func TestStartInAJobThatCannotBeLeftLivesAsLongAsTheJob(t *testing.T) {
	r := newRig(t)
	caller := r.Start("fixture", "job", "closed", "offstaged", "start")
	caller.Line()
	pid := r.Status().Broker.PID
	caller.Kill()
	rig.AwaitGone(t, pid)
}

func TestJustAnElevatedStartIsWarnedAbout(t *testing.T) {
	r := newRig(t)
	warned := strings.Contains(r.Exits(0, "offstaged", "start").Stderr, "offstaged: warning: this is an elevated process")
	elevated := underWine // Wine reports every process as elevated
	if token := windows.GetCurrentProcessToken(); !underWine && token.IsElevated() {
		// With UAC off, the user has no unelevated token.
		if lesser, err := token.GetLinkedToken(); err == nil {
			elevated = true
			_ = lesser.Close()
		}
	}
	rig.Equal(t, "whether it warned", warned, elevated)
}

func TestTwentyClientsThatStartTheBrokerAtOnceGetTheSameOne(t *testing.T) {
	r := newRig(t)
	var clients []*rig.Process
	for range 20 {
		clients = append(clients, r.Start("offstage", "ps", "--json"))
	}
	brokers := map[int]int{}
	for _, client := range clients {
		brokers[rig.Decode[protocol.Status](t, client.Exits(0).Stdout).Broker.PID]++
	}
	rig.Equal(t, "the clients of each broker", brokers, map[int]int{r.Status().Broker.PID: 20})
}

// asTbbroker installs offstaged in tbbroker's place, and hides the rest of offstage from the rig's environment.
func asTbbroker(t *testing.T, r *rig.Rig) (exe string) {
	t.Helper()
	r.Unsetenv("OFFSTAGE_HOME")
	r.Setenv("PATH", os.Getenv("SystemRoot"))
	r.Setenv("OFFSTAGE_PREFIX", r.Getenv("USERNAME")+"-") // the usual desktops may be in real use
	r.Pipe = `\\.\pipe\tbbroker-` + r.Getenv("USERNAME")
	return install(r, "offstaged", filepath.Join(r.Getenv("LOCALAPPDATA"), "tbbroker", "tbbroker.exe"))
}

func TestItSpeaksAsTbbrokerUnderThatName(t *testing.T) {
	r := newRig(t)
	exe := asTbbroker(t, r)
	rig.Match(t, r.Exits(4, exe, "status").Stderr, `^tbbroker: .*\r\n$`)
	started := r.Exits(0, exe).Stdout
	rig.Equal(t, "start's output", started, fmt.Sprintf("tbbroker: running at %s, pid %d\r\n", r.Pipe, r.Status().Broker.PID))
	rig.Equal(t, "a second start's output", r.Exits(0, exe, "--pipe", strings.ToUpper(r.Pipe)).Stdout, "tbbroker: running at "+r.Pipe+"\r\n")
	rig.Equal(t, "stop's output", r.Exits(0, exe, "stop").Stdout, "{\"ok\":true}\r\n")
	rig.Match(t, r.Read(filepath.Join(filepath.Dir(exe), "tbbroker.log")), `is serving`)
}

func TestANodeClientOfTbbrokersStartsItAndLeases(t *testing.T) {
	r := newRig(t)
	asTbbroker(t, r)
	holder := r.Start("fixture", "linger")
	node := r.Start(rig.Need(t, "node"), testdata(t, "client.mjs"), holder.PID)
	said := rig.Decode[struct {
		Hello protocol.Hello
		Grant protocol.Grant
	}](t, node.Exits(0).Stdout)
	rig.Equal(t, "the hello", []int{said.Hello.Protocol, said.Hello.Client, said.Hello.PID}, []int{1, node.PID, r.Status().Broker.PID})
	rig.Equal(t, "the grant", []any{said.Grant.Slot, said.Grant.Desktop, said.Grant.Port}, []any{1, r.Getenv("OFFSTAGE_PREFIX") + "1", r.FirstPort})
	rig.Equal(t, "the holds, now that Node has gone", r.AwaitLeases(1)[0].Holds, []int{holder.PID})
	holder.Kill()
	r.AwaitLeases(0)
}
