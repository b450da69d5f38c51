//go:build linux

package browser

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
)

// Root runs Chromium without its sandbox, and may read and write anything, which hides faults that users would meet.
func TestPartOfTheSuitePassesForAnOrdinaryUser(t *testing.T) {
	if os.Geteuid() != 0 || testing.Short() {
		t.Skip("this repeats other tests, and only a full run as root needs that")
	}
	t.Parallel()
	const nobody = 65534
	dir, err := os.MkdirTemp("", "offstage-user")
	rig.Check(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	rig.Check(t, os.Chmod(dir, 0o755))
	rig.Check(t, exec.Command("install", "-m", "755", rig.Program("offstage"), rig.Program("offstaged"), rig.Program("fixture"), dir).Run())
	rig.Check(t, os.Rename(filepath.Join(dir, "fixture"), filepath.Join(dir, "tests")))

	names := []string{
		"TestAnOrdinaryUsersPagesRunInTheSandbox", "TestABrowserWithNoUsableSandboxIsPassedOver", "TestTheNextHolderGetsTheLoginAndOneFreshTab",
		"TestAThrowawaysDownloadGoesWithItsLeaseAndAProfilesStays", "TestAPresetChoosesTheProgramItsFlagsAndExtensions",
		"TestAKilledHoldersBrowserGoesAndAStrangersStays",
	}
	cmd := exec.CommandContext(t.Context(), filepath.Join(dir, "tests"), "-test.v", "-test.parallel=1", "-test.run=^("+strings.Join(names, "|")+")$")
	cmd.Dir, cmd.Env = dir, []string{"PATH=/usr/bin:/bin", "HOME=" + dir, "RIG_BIN=" + dir, "CI=1"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	output, err := cmd.CombinedOutput()
	for _, name := range names {
		if err != nil || !strings.Contains(string(output), "--- PASS: "+name) {
			t.Fatalf("%s did not pass (%v):\n%s", name, err, output)
		}
	}
}

func needOrdinaryUser(t *testing.T) {
	if os.Geteuid() == 0 {
		t.Skip("TestPartOfTheSuitePassesForAnOrdinaryUser runs this as another user")
	}
}

func (h holder) checkSandbox() {
	h.t.Helper()
	page := h.tabAt(h.Browser.CDPURL)
	page.title("chrome://sandbox/")
	var verdict string
	rig.Await(h.t, "the sandbox's status", func() bool {
		verdict = page.eval(`document.getElementById("evaluation").textContent`)
		return verdict != ""
	})
	rig.Match(h.t, verdict, `You are adequately sandboxed`)
}

func TestAnOrdinaryUsersPagesRunInTheSandbox(t *testing.T) {
	needOrdinaryUser(t)
	newWorld(t).take(want{}).checkSandbox()
}

// On GitHub's Ubuntu runners, AppArmor denies user namespaces to chromium but allows them to google-chrome.
func TestABrowserWithNoUsableSandboxIsPassedOver(t *testing.T) {
	needOrdinaryUser(t)
	w := newWorld(t)
	w.StopBroker()
	chromium := rig.Need(t, "chromium")
	w.Write("bin/chromium", fmt.Sprintf("#!/bin/sh\necho tried >>%s/tries\nexec %s --disable-namespace-sandbox --disable-setuid-sandbox \"$@\"\n", w.Dir, chromium))
	w.Write("bin/google-chrome", fmt.Sprintf("#!/bin/sh\nexec %s \"$@\"\n", chromium))
	w.Setenv("PATH", w.Dir+"/bin:"+w.Getenv("PATH"))
	w.Broker("--spares", 0)

	w.take(want{Profile: "p", Headless: true}).checkSandbox()
	w.take(want{Headless: true})
	rig.Equal(t, "the tries at the first browser", w.Read("tries"), "tried\n")
	rig.Match(t, w.Run("offstage", "doctor").Stdout, `ok +browser +\S+/google-chrome\n`)
}

func TestAPolicyAgainstRemoteDebuggingIsNamed(t *testing.T) {
	w := newWorld(t)
	if result := w.Run("unshare", "--map-root-user", "--mount", "true"); result.Code != 0 {
		rig.Lacks(t, "this user may not make namespaces: "+result.Stderr)
	}
	// The policy is mounted over Chromium's settings folder, in a way that only this browser sees.
	w.Write("etc/policies/managed/debugging.json", `{"RemoteDebuggingAllowed": false}`)
	script := fmt.Sprintf(`mount --bind %s/etc /etc/chromium && exec %s --no-sandbox "$@"`, w.Dir, rig.Need(t, "chromium"))
	w.Must("offstaged", "restart", "--browser-path", w.Write("browser", "#!/bin/sh\nexec unshare --map-root-user --mount sh -c '"+script+"' sh \"$@\"\n"))
	rig.Match(t, w.refusal(want{Headless: true}).Message, `policy \(RemoteDebuggingAllowed\) forbids`)
	w.awaitNothingLeft()
}
