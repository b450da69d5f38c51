//go:build linux

// Package install tests each way of installing offstage, as a new user meets it.
package install

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

func TestMain(m *testing.M) { rig.Main(m) }

// runAsDeveloper runs a shell script in the developer's own environment, and returns its output, trimmed.
func runAsDeveloper(t *testing.T, dir, script string, args ...string) string {
	t.Helper()
	var said strings.Builder
	cmd := exec.Command("bash", append([]string{"-euo", "pipefail", "-c", script, "bash"}, args...)...)
	cmd.Dir, cmd.Stderr = dir, &said
	cmd.Env = append(os.Environ(), "GOFLAGS="+os.Getenv("GOFLAGS")+" -buildvcs=auto", "MAKEFLAGS=", "GIT_CONFIG_GLOBAL=/dev/null",
		"GIT_AUTHOR_NAME=a", "GIT_AUTHOR_EMAIL=a@a.test", "GIT_COMMITTER_NAME=a", "GIT_COMMITTER_EMAIL=a@a.test")
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", script, err, out, &said)
	}
	return strings.TrimSpace(string(out))
}

// clone returns a copy of the repository, as a fresh clone would be if the whole working tree were committed.
func clone(t *testing.T) string {
	if testing.Short() {
		t.Skip("slow")
	}
	for _, program := range []string{"git", "node", "npm", "dpkg-deb", "zip"} { // otherwise make dist would install them
		rig.Need(t, program)
	}
	dir := filepath.Join(t.TempDir(), "a clone")
	for name := range strings.SplitSeq(runAsDeveloper(t, rig.Root(), "git ls-files -z --cached --others --exclude-standard"), "\x00") {
		// Copy the files here rather than with a tool, so that go test's cache knows that the result depends on them.
		if info, err := os.Stat(filepath.Join(rig.Root(), name)); err == nil && !info.IsDir() {
			content, err := os.ReadFile(filepath.Join(rig.Root(), name))
			rig.Check(t, err)
			write(t, filepath.Join(dir, name), content, info.Mode())
		}
	}
	runAsDeveloper(t, dir, "git init -q; git add -A; git commit -qm first")
	return dir
}

// write writes a file, and blocks forks while it does. If a child inherited the open file, running the file would fail
// with "text file busy".
func write(t *testing.T, path string, content []byte, mode fs.FileMode) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	rig.Check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	rig.Check(t, os.WriteFile(path, content, mode))
}

const native = "linux/" + runtime.GOARCH

// user is an ordinary user with a space in HOME and no XDG_RUNTIME_DIR. The only offstage on the user's PATH is the one
// in prefix.
type user struct {
	*rig.Rig
	t            *testing.T
	home, prefix string
}

const nobody = 65534

func newUser(t *testing.T, prefix string) user {
	t.Parallel()
	for _, program := range []string{"Xvfb", "xdpyinfo", "chromium", "node"} {
		rig.Need(t, program)
	}
	u := user{Rig: rig.New(t), t: t}
	u.home = filepath.Join(u.Dir, "Ada Lovelace")
	u.prefix = filepath.Join(u.home, prefix)
	rig.Check(t, os.MkdirAll(u.prefix, 0o755))
	u.Unsetenv("OFFSTAGE_HOME")
	u.Setenv("HOME", u.home)
	u.Setenv("PATH", filepath.Join(u.prefix, "bin")+":"+filepath.Dir(rig.Need(t, "node"))+":/usr/bin:/bin")
	u.Setenv("OFFSTAGE_SPARES", "0")
	t.Cleanup(func() { u.start("offstage stop").Wait() })
	return u
}

// start runs a shell script as the user. If the tests run as root, the user is nobody, and start first makes nobody the
// owner of the rig's folder.
func (u user) start(script string, args ...any) *rig.Process {
	u.t.Helper()
	cmd := u.Command("bash", append([]any{"-euo", "pipefail", "-c", script, "bash"}, args...)...)
	cmd.Dir = u.home
	if os.Geteuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
		_ = filepath.WalkDir(filepath.Dir(u.Dir), func(path string, _ fs.DirEntry, _ error) error {
			_ = os.Lchown(path, nobody, nobody) // a file that has vanished meanwhile already belonged to the user
			return nil
		})
	}
	return u.Launch(cmd)
}

func (u user) sh(script string, args ...any) string {
	u.t.Helper()
	return strings.TrimSpace(u.start(script, args...).Exits(0).Stdout)
}

// worksAs checks that the installed programs have the given version, and can lend a desktop and a browser.
func (u user) worksAs(version string) {
	u.t.Helper()
	rig.Equal(u.t, "the versions", u.sh("offstage version; offstaged --version"), fmt.Sprintf("offstage %s\noffstaged %[1]s", version))
	rig.Match(u.t, u.sh("offstage run -- xdpyinfo"), `1280x1024 pixels`)
	rig.Match(u.t, u.sh(`offstage run --browser -- node -e "$1"`,
		`fetch(process.env.OFFSTAGE_CDP_URL + "/json/version").then((r) => r.text()).then(console.log)`), `"Browser": ?"Chrome/`)
	status := rig.Decode[protocol.Status](u.t, u.sh("offstaged status")).Broker
	rig.Equal(u.t, "the broker", []string{status.Pipe, status.Version},
		[]string{filepath.Join(u.home, ".local/state/offstage/run/offstage.sock"), "1.0+offstage." + version})
}
