//go:build linux

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/offstage-dev/offstage/internal/system/proc"
	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

func init() {
	// deaf runs a program with some signals blocked, which a shell cannot do.
	rig.Fixtures["deaf"] = func(args []string) error {
		runtime.LockOSThread()
		var blocked unix.Sigset_t
		blocked.Val[0] = 1<<(syscall.SIGUSR2-1) | 1<<(syscall.SIGALRM-1) | 1<<(syscall.SIGWINCH-1)
		if err := unix.PthreadSigmask(unix.SIG_BLOCK, &blocked, nil); err != nil {
			return err
		}
		return syscall.Exec(args[0], args, os.Environ())
	}
}

// inherited describes the state that a process has inherited from its parent, apart from variables.
func inherited(r *rig.Rig, pid int) string {
	return fmt.Sprintf("umask %s, ignored %s, blocked %s\n%+v\n%s", statusOf(pid, "Umask"), statusOf(pid, "SigIgn"), statusOf(pid, "SigBlk"),
		proc.SchedulingOf(pid), r.Read(fmt.Sprintf("/proc/%d/limits", pid)))
}

// oddCaller is a shell command that changes every inherited setting that an ordinary user can change back, and then
// runs its arguments.
const oddCaller = `umask 077; ulimit -S -n 300; ulimit -S -s 4096; ulimit -S -f 1000000; ulimit -S -t 5000; trap "" HUP INT TSTP TTOU
echo 1000 >/proc/self/oom_score_adj
cpu=$(sed -n 's/^Cpus_allowed_list:\s*\([0-9]*\).*/\1/p' /proc/self/status)
exec taskset -c $cpu ionice -c 3 chrt --batch 0 fixture deaf "$@"`

func TestWhoStartedTheBrokerMakesNoDifference(t *testing.T) {
	r := newRig(t, "Xvfb", "dbus-daemon", "taskset", "ionice", "chrt")
	r.Setenv("OFFSTAGE_SPARES", "0")
	// observe takes a desktop as an ordinary caller, and describes the broker and its X server.
	observe := func() (seen []string) {
		n := startTenant(t, r)
		for _, pid := range []int{r.Status().Broker.PID, server(t, r, n.env["DISPLAY"])} {
			env := proc.Filter(proc.EnvironOf(pid), func(name string) bool { return !slices.Contains([]string{"XAUTHORITY", "LISTEN_PID", "PWD"}, name) })
			seen = append(seen, strings.Join(slices.Sorted(slices.Values(env)), "\n"))
		}
		// The X server ignores and blocks some signals itself, so check the bus instead.
		seen = append(seen, inherited(r, matching(r, `^\S*dbus-daemon `)[0]))
		n.finish()
		r.StopBroker()
		rig.Await(t, "the desktop to end", func() bool { return len(r.Processes()) == 0 })
		return seen
	}
	usual := observe()

	shadow := r.Write("shadow/Xvfb", "#!/bin/sh\nexit 9")
	first := r.Command("sh", "-c", oddCaller, "sh", rig.Program("offstage"), "run", "--no-desktop", "--", "true")
	first.Env = r.Env(map[string]string{
		"PATH": filepath.Dir(shadow) + ":" + r.Getenv("PATH"), "TZ": "Asia/Tokyo", "LANG": "de_DE.UTF-8", "LC_ALL": "C", "http_proxy": "http://127.0.0.1:1",
		"MY_SECRET": "hunter2", "LD_LIBRARY_PATH": r.Dir, "DISPLAY": ":0", "TMPDIR": r.Dir, "XDG_CONFIG_HOME": r.Dir, "XDG_DATA_DIRS": r.Dir,
		"OFFSTAGE_LEASE": "7", "OFFSTAGE_TREE_1": "1", "OFFSTAGE_PROXY": "http://me:hunter2@127.0.0.1:1", "OFFSTAGE_TOKEN": "hunter2",
	})
	r.Launch(first).Exits(0)
	for i, seen := range observe() {
		if seen != usual[i] {
			t.Errorf("after an odd first caller:\n%s\n\nafter an ordinary one:\n%s", seen, usual[i])
		}
	}
}

func TestSettingsReachTheBrokerAndNoFurther(t *testing.T) {
	slow(t)
	for _, how := range []string{"automatically", "on purpose"} {
		t.Run(how, func(t *testing.T) {
			r := newRig(t, "Xvfb", "dbus-daemon", "chromium")
			configure(r, "spares = 0\nbrowser-arg = ['--disable-background-networking']")
			secrets := []string{"PGPASSWORD", "OFFSTAGE_HOST_TOKEN", "DOCKER_CERT_PATH", "PDPP_OTHER", "KUBECONFIG"}
			for _, name := range secrets {
				r.Setenv(name, "hunter2")
			}
			r.Setenv("OFFSTAGE_MAX", "3")
			if how == "on purpose" {
				r.Setenv("OFFSTAGE_PROXY", "http://me:hunter2@127.0.0.1:1")
				r.Broker()
			} else {
				r.Must("offstage", "run", "--no-desktop", "--", "true")
			}
			broker := r.Status().Broker
			rig.Equal(t, "--max", broker.Max, 3)
			for _, name := range secrets {
				rig.Equal(t, name, proc.Lookup(proc.EnvironOf(broker.PID), name), "hunter2")
			}
			r.Lease(protocol.LeaseRequest{Browser: &protocol.BrowserRequest{}})
			rig.Equal(t, "whether a browser and a bus run", []bool{len(matching(r, `chromium`)) > 0, len(matching(r, `dbus-daemon`)) > 0}, []bool{true, true})
			for pid, command := range r.Processes() {
				if pid != broker.PID && strings.Contains(strings.Join(proc.EnvironOf(pid), "\n"), "hunter2") {
					t.Errorf("a secret has reached %.100s", command)
				}
			}
		})
	}
}

func TestABrokerStartedOnPurposePassesItsEnvironmentOn(t *testing.T) {
	r := newRig(t, "Xvfb")
	r.Must("sh", "-c", `umask 027; ulimit -S -s 4096; TZ=Asia/Tokyo PGPASSWORD=old ODD=$(printf '\377') exec offstaged start --spares 0`)
	describe := func() string {
		b := r.Status().Broker
		env := proc.EnvironOf(b.PID)
		stack := rig.Match(t, r.Read(fmt.Sprintf("/proc/%d/limits", b.PID)), `stack size +(\d+)`)[1]
		return fmt.Sprintf("%v %s %q %s %s %s", b.Automatic, proc.Lookup(env, "TZ"), proc.Lookup(env, "ODD"), statusOf(b.PID, "Umask"), stack, proc.Lookup(env, "PGPASSWORD"))
	}
	const kept = `false Asia/Tokyo "\xff" 0027 4194304 `
	rig.Equal(t, "the broker", describe(), kept+"old")

	r.Setenv("TZ", "Europe/Oslo")
	r.Setenv("PGPASSWORD", "new")
	r.KillBroker()
	n := startTenant(t, r)
	rig.Equal(t, "its successor after a crash", describe(), kept+"old")
	rig.Equal(t, "the X server's TZ", proc.Lookup(proc.EnvironOf(server(t, r, n.env["DISPLAY"])), "TZ"), "Asia/Tokyo")

	r.Must("offstage", "restart")
	rig.Equal(t, "its successor after offstage restart", describe(), kept+"new")
	r.Must("offstaged", "restart")
	rig.Match(t, describe(), `^false Europe/Oslo "" `)
	n.finish()
}

func TestAnAutomaticBrokersSuccessorsAreAutomatic(t *testing.T) {
	r := newRig(t)
	r.Must("env", "PGHOST=first", "offstage", "run", "--no-desktop", "--", "true")
	r.Setenv("TZ", "Asia/Tokyo")
	for _, replace := range []func(){
		func() { r.KillBroker(); r.Must("offstage", "run", "--no-desktop", "--", "true") },
		func() { r.Must("offstage", "restart") },
	} {
		replace()
		b := r.Status().Broker
		env := proc.EnvironOf(b.PID)
		rig.Equal(t, "the successor", []any{b.Automatic, proc.Lookup(env, "TZ"), proc.Lookup(env, "PGHOST")}, []any{true, "", "first"})
	}
}

func TestAKubeconfigsCredentialPluginGetsTheCallersVariables(t *testing.T) {
	r := newRig(t)
	tokens := make(chan string, 1)
	cluster := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		select {
		case tokens <- request.Header.Get("Authorization"):
		default:
		}
		w.WriteHeader(http.StatusForbidden)
	}))
	t.Cleanup(cluster.Close)
	plugin := r.Write("cloud/cloud-token", `#!/bin/sh
echo '{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": "'$CLOUD_KEY'"}}'`)
	r.Setenv("PATH", filepath.Dir(plugin)+":"+r.Getenv("PATH"))
	r.Setenv("CLOUD_KEY", "hunter2")
	r.Setenv("OFFSTAGE_ALLOCATOR", "kubernetes")
	r.Setenv("KUBECONFIG", r.Write("kubeconfig", `
current-context: c
contexts: [{name: c, context: {cluster: c, user: u}}]
clusters: [{name: c, cluster: {server: "`+cluster.URL+`", insecure-skip-tls-verify: true}}]
users: [{name: u, user: {exec: {apiVersion: client.authentication.k8s.io/v1, command: cloud-token, interactiveMode: Never}}}]`))
	r.Start("offstage", "run", "--headless", "--", "true")
	rig.Await(t, "the broker to call the cluster", func() bool { return len(tokens) > 0 })
	rig.Equal(t, "the credential", <-tokens, "Bearer hunter2")
}

func TestAShortPathHidesNoProgram(t *testing.T) {
	r := newRig(t, "Xvfb", "openbox")
	r.Setenv("PATH", filepath.Dir(rig.Program("offstage")))
	rig.Match(t, r.Must("offstage", "doctor"), `ok +X server +/\S+/Xvfb`)
	r.Must("offstage", "run", "--wm", "--", "fixture", "exit", 0)
	rig.Match(t, r.Must("offstage", "doctor"), `ok +window manager +/\S+/openbox`)
}

func TestAProgramThatOnlyALaterCallerHasIsFound(t *testing.T) {
	r := newRig(t, "Xvfb")
	// The setting names a program that is not in the system's folders, as with an Xvfb that conda installed.
	configure(r, "spares = 0\nxvfb-path = 'conda-Xvfb'\n[preset.nix]\nbrowser-path = 'nix-browser'")
	rig.Match(t, r.Exits(125, "offstage", "run", "--", "true").Stderr, `conda-Xvfb`)
	rig.Match(t, r.Exits(1, "offstage", "doctor").Stdout, `PROBLEM +X server`)
	broker := r.Status().Broker.PID

	// A wrapper script finds related files by its own path, so it must be run from its own folder.
	r.Write("conda/bin/real", "#!/bin/sh\nexec "+rig.Need(t, "Xvfb")+` "$@"`)
	wrapper := r.Write("conda/bin/conda-Xvfb", "#!/bin/sh\n"+`exec "$(dirname "$0")/real" "$@"`)
	r.Must("env", "PATH="+filepath.Dir(wrapper)+":"+r.Getenv("PATH"), "offstage", "run", "--", "true")
	rig.Match(t, r.Must("offstage", "doctor"), `ok +X server +`+wrapper)

	browser := r.Write("nix/bin/nix-browser", "#!/bin/sh\necho the preset has started >&2; exit 1")
	said := r.Exits(125, "env", "PATH="+filepath.Dir(browser)+":"+r.Getenv("PATH"), "offstage", "run", "--headless", "--preset", "nix", "--", "true")
	rig.Match(t, said.Stderr, `the preset has started`)
	rig.Equal(t, "the broker", r.Status().Broker.PID, broker)
}

func TestDoctorReportsWhatTheRunningBrokerWouldFind(t *testing.T) {
	r := newRig(t, "Xvfb")
	r.Must("env", "PATH="+r.Dir, rig.Program("offstaged"), "start")
	rig.Match(t, r.Exits(1, "offstage", "doctor").Stdout, `PROBLEM +X server +Xvfb is not installed`)
}

func TestDoctorNamesWhatCannotBeUndone(t *testing.T) {
	r := newRig(t, "Xvfb", "setpriv")
	r.Must("offstage", "run", "--no-desktop", "--", "true")
	if said := r.Must("offstage", "doctor"); strings.Contains(said, "inherit") {
		t.Fatalf("an ordinary broker drew a warning:\n%s", said)
	}
	r.StopBroker()

	// In a user namespace even root cannot undo these.
	r.Must("unshare", unshare(t, r, "--mount"), "sh", "-c",
		`ulimit -n 500; HOME=$PWD exec nice -n 19 setpriv --no-new-privs offstage run --no-desktop -- true`)
	said := r.Must("offstage", "doctor")
	wanted := []string{`hard limit \(ulimit\) on open files, 500.*offstage restart`, `another mnt namespace`, `its HOME is ` + r.Dir}
	if proc.SchedulingOf(os.Getpid()).Nice < 19 {
		wanted = append(wanted, `nice 19`)
	}
	if statusOf(os.Getpid(), "NoNewPrivs") == "0" {
		wanted = append(wanted, `no_new_privs`)
	}
	for _, want := range wanted {
		rig.Match(t, said, `warning +broker .*`+want)
	}

	r.Must("offstage", "restart")
	if said := r.Must("offstage", "doctor"); strings.Contains(said, "inherit") {
		t.Fatalf("the remedy did not help:\n%s", said)
	}
}

func TestARunNeedsNoHome(t *testing.T) {
	r := newRig(t, "Xvfb", "xdpyinfo")
	r.Unsetenv("OFFSTAGE_HOME")
	r.Setenv("OFFSTAGE_SPARES", "0")
	rig.Check(t, os.Symlink(rig.Program("offstage"), filepath.Join(r.Dir, "xvfb-run")))
	r.Write("passwd", "root:x:0:0::"+r.Dir+"/account:/bin/sh\n")
	// The namespace has a passwd file and a /var/tmp of its own, so that the real user's files stay untouched.
	said := r.Must("unshare", unshare(t, r, "--mount"), "sh", "-ec", `
		mkdir account shared readonly
		mount --bind passwd /etc/passwd
		mount --bind shared /var/tmp
		mount -t tmpfs -o ro tmpfs readonly
		try() {
			trap "env -u HOME offstage stop" EXIT
			env -u HOME ./xvfb-run -a xdpyinfo >/dev/null
			HOME=$PWD/readonly ./xvfb-run -a xdpyinfo >/dev/null
			HOME=/proc/none offstage run -- xdpyinfo >/dev/null
			for home in "" /dev/null $PWD/readonly; do HOME=$home offstaged status >/dev/null; HOME=$home offstaged pipe; done | uniq
		}
		(try)
		mount -t tmpfs -o ro tmpfs account
		(try)`)
	rig.Equal(t, "the sockets", strings.Fields(said), []string{
		r.Dir + "/account/.local/state/offstage/run/offstage.sock", "/var/tmp/offstage-0.0/.local/state/offstage/run/offstage.sock",
	})
}
