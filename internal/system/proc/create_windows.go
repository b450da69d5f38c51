package proc

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

const attributeJobList = 0x2000d // PROC_THREAD_ATTRIBUTE_JOB_LIST

// create starts a process. If job is not 0, the process belongs to that job from the moment it is created. The
// os/exec package can neither do that nor choose the process's desktop.
func create(c Command, job windows.Handle, flags uint32) (started windows.ProcessInformation, err error) {
	program, line, err := commandLine(c)
	if err != nil {
		return started, err
	}
	if strings.Contains(program+line+c.Dir+c.Desktop+strings.Join(c.Env, ""), "\x00") {
		return started, errors.New("its command line or environment has a NUL")
	}
	attributes, err := windows.NewProcThreadAttributeList(2)
	if err != nil {
		return started, err
	}
	defer attributes.Delete()
	if job != 0 {
		if err := attributes.Update(attributeJobList, unsafe.Pointer(&job), unsafe.Sizeof(job)); err != nil {
			return started, err
		}
	}
	handles, inherited := inheritance(c.Files)
	defer runtime.KeepAlive(c.Files)
	if len(inherited) > 0 {
		size := uintptr(len(inherited)) * unsafe.Sizeof(job)
		if err := attributes.Update(windows.PROC_THREAD_ATTRIBUTE_HANDLE_LIST, unsafe.Pointer(&inherited[0]), size); err != nil {
			return started, err
		}
	}
	startup := windows.StartupInfoEx{ProcThreadAttributeList: attributes.List(), StartupInfo: windows.StartupInfo{
		Cb: uint32(unsafe.Sizeof(windows.StartupInfoEx{})), Desktop: wide(c.Desktop),
		// Without forceOffFeedback, the user's mouse pointer would show a busy cursor at each start.
		Flags:    windows.STARTF_USESTDHANDLES | forceOffFeedback,
		StdInput: handles[0], StdOutput: handles[1], StdErr: handles[2],
	}}
	flags |= windows.CREATE_UNICODE_ENVIRONMENT | windows.EXTENDED_STARTUPINFO_PRESENT
	// If this process has no console to share, the child's new console must not open a window.
	if page, _ := windows.GetConsoleCP(); page == 0 && flags&windows.DETACHED_PROCESS == 0 {
		flags |= windows.CREATE_NO_WINDOW
	}
	err = windows.CreateProcess(wide(program), wide(line), nil, nil, len(inherited) > 0, flags,
		environment(c.Env), wide(c.Dir), &startup.StartupInfo, &started)
	return started, err
}

const forceOffFeedback = 0x80 // STARTF_FORCEOFFFEEDBACK

// wide converts s to a UTF-16 string. It returns nil if s is empty.
func wide(s string) *uint16 {
	if s == "" {
		return nil
	}
	return windows.StringToUTF16Ptr(s)
}

// inheritance returns the handle of each file, and a list without duplicates of the handles that a child can
// inherit. An inherited handle has the same value in the child, so handles other than the standard three can be
// passed to it as arguments.
func inheritance(files []*os.File) (handles, inherited []windows.Handle) {
	if files == nil {
		handles = []windows.Handle{windows.Handle(syscall.Stdin), windows.Handle(syscall.Stdout), windows.Handle(syscall.Stderr)}
	}
	for _, file := range files {
		handles = append(handles, windows.Handle(file.Fd()))
	}
	for _, h := range handles {
		if !slices.Contains(inherited, h) && windows.SetHandleInformation(h, windows.HANDLE_FLAG_INHERIT, windows.HANDLE_FLAG_INHERIT) == nil {
			inherited = append(inherited, h)
		}
	}
	return handles, inherited
}

// environment builds the environment block for CreateProcess, which requires it to be sorted by name.
func environment(env []string) *uint16 {
	if len(env) == 0 {
		return &make([]uint16, 2)[0]
	}
	name := func(variable string) string {
		name, _, _ := strings.Cut(variable, "=")
		return strings.ToUpper(name)
	}
	var block []uint16
	for _, variable := range slices.SortedStableFunc(slices.Values(env), func(a, b string) int { return cmp.Compare(name(a), name(b)) }) {
		block = append(block, windows.StringToUTF16(variable)...)
	}
	return &append(block, 0)[0]
}

// commandLine returns the program to start for c, and its command line.
func commandLine(c Command) (program, line string, err error) {
	if program, err = filepath.Abs(c.Path); err != nil {
		return "", "", err
	}
	if extension := strings.ToLower(filepath.Ext(program)); extension != ".cmd" && extension != ".bat" {
		if c.Verbatim != "" {
			return program, windows.ComposeCommandLine([]string{filepath.FromSlash(c.Args[0])}) + " " + c.Verbatim, nil
		}
		return program, windows.ComposeCommandLine(append([]string{filepath.FromSlash(c.Args[0])}, c.Args[1:]...)), nil
	}
	words := []string{batchQuote(program)}
	for _, arg := range c.Args[1:] {
		if strings.ContainsAny(arg, "\r\n") {
			return "", "", errors.New("a batch file cannot be given an argument with a line break")
		}
		if arg == "" || strings.Trim(arg, batchSafe) != "" {
			arg = batchQuote(arg)
		}
		words = append(words, arg)
	}
	system, err := windows.GetSystemDirectory()
	// /d skips AutoRun commands, /v:off disables !variable! expansion, and /s strips only the outer quotes.
	return filepath.Join(system, "cmd.exe"), `cmd.exe /d /e:on /v:off /s /c "` + strings.Join(words, " ") + `"`, err
}

// batchSafe lists the characters that have no special meaning to cmd.exe.
const batchSafe = `ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789#$*+-./:?@\_`

// batchQuote quotes a word so that it is read literally both by cmd.exe and by the program to which a batch
// file, such as npm.cmd, passes it.
func batchQuote(word string) string {
	var quoted strings.Builder
	quoted.WriteByte('"')
	backslashes := 0
	for _, char := range []byte(word) {
		switch char {
		case '"': // double the quote, because cmd.exe would read \" as a closing quote
			quoted.WriteString(strings.Repeat(`\`, backslashes) + `"`)
		case '%': // % cannot be escaped, but an empty substring of %cd% stops it from pairing with the next %
			quoted.WriteString("%%cd:~,")
		}
		if backslashes++; char != '\\' {
			backslashes = 0
		}
		quoted.WriteByte(char)
	}
	return quoted.String() + strings.Repeat(`\`, backslashes) + `"`
}
