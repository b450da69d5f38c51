//go:build linux

package browser

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/offstage-dev/offstage/internal/browser/devtools/hub"
	"github.com/offstage-dev/offstage/internal/system/proc"
	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

// These are other users of the machine.
const stranger, colleague, service = rig.Nobody, 61001, 61002

var upgrade = []string{"-H", "Connection: Upgrade", "-H", "Upgrade: websocket", "-H", "Sec-WebSocket-Version: 13", "-H", "Sec-WebSocket-Key: x"}

// admitted returns those of the users who can reach the browser at a lease's cdp_addr.
func (w *world) admitted(address string, users ...int) (admitted []int) {
	w.t.Helper()
	for _, uid := range users {
		status, body := w.CurlAs(uid, address+"/json/version")
		if status == http.StatusOK {
			admitted = append(admitted, uid)
		} else if status != http.StatusForbidden {
			w.t.Fatalf("user %d got %d: %s", uid, status, body)
		}
	}
	return admitted
}

// listening returns the TCP addresses, as /proc/net/tcp prints them, on which the processes listen.
func listening(t *testing.T, pids []int) (addresses []string) {
	var files []string
	for _, pid := range pids {
		files = append(files, proc.OpenFiles(pid)...)
	}
	v4, err := os.ReadFile("/proc/net/tcp")
	rig.Check(t, err)
	v6, _ := os.ReadFile("/proc/net/tcp6")
	for line := range strings.Lines(string(v4) + string(v6)) {
		if row := strings.Fields(line); row[3] == "0A" && slices.Contains(files, "socket:["+row[9]+"]") {
			addresses = append(addresses, row[1])
		}
	}
	return addresses
}

// shimAnswers reports whether a browser's shim serves a connection that the given user has made.
func shimAnswers(t *testing.T, address string, uid int) bool {
	const unchanged = ^uintptr(0)
	runtime.LockOSThread() // unlike Seteuid, the system call changes only this thread's user
	_, _, errno := syscall.RawSyscall(syscall.SYS_SETRESUID, unchanged, uintptr(uid), unchanged)
	conn, err := net.Dial("unix", address)
	_, _, _ = syscall.RawSyscall(syscall.SYS_SETRESUID, unchanged, 0, unchanged)
	runtime.UnlockOSThread()
	rig.Equal(t, "the error of setresuid", errno, 0)
	rig.Check(t, err)
	defer conn.Close()
	_, _ = conn.Write([]byte{1}) // this begins a stream
	_, err = hub.Open(conn, hub.Request{})
	return err == nil
}

func TestAnotherUserCannotReachABrowser(t *testing.T) {
	w := newWorld(t)
	grant := w.API().Take(`{"browser":{"profile":"p","headless":true},"ttl_ms":600000}`)
	address := grant.Browser.CDPAddr
	page := w.tabAt("http://" + address).visit()
	rig.Equal(t, "where the browser and its shim listen", listening(t, w.matching(`.`, "--serve")), nil)
	rig.Equal(t, "how many ports the broker has", len(listening(t, w.matching(`--serve`, ""))), 2)

	for _, request := range [][]string{
		{address + "/json/list"},
		{"-X", "PUT", address + "/json/new"},
		append(slices.Clone(upgrade), address+"/devtools/browser/"+grant.Browser.Surface),
		append(slices.Clone(upgrade), address+"/devtools/page/"+w.tabs(page.conn)[0].ID),
	} {
		status, body := w.CurlAs(stranger, request)
		rig.Equal(t, fmt.Sprint("the status of ", request), status, http.StatusForbidden)
		rig.Match(t, body, `belongs to user nobody.*--cdp-addr-users any`)
	}
	rig.Equal(t, "the number of tabs", len(w.tabs(page.conn)), 1)
	rig.Equal(t, "who is admitted with the secret", w.admitted(grant.Browser.CDPURL, stranger), []int{stranger})

	// The shim's abstract socket has no permissions, so the shim has to check who has connected.
	shims, _ := filepath.Glob(filepath.Join(w.Home, "browser-shims", "*"))
	abstract := rig.Match(t, w.Read("/proc/net/unix"), `@offstage/shim/\w+/`+filepath.Base(shims[0]))[0]
	rig.Equal(t, "whether the shim answers its own user, and a stranger", []bool{shimAnswers(t, abstract, 0), shimAnswers(t, abstract, stranger)}, []bool{true, false})

	for users, want := range map[string][]int{"nobody, 61002": {stranger, service}, "any": {stranger, colleague, service}} {
		w.KillBroker()
		w.Broker("--spares", 0, "--cdp-addr-users", users)
		rig.Equal(t, "who is admitted by "+users, w.admitted(address, stranger, colleague, service), want)
	}
	w.StopBroker()
	rig.Match(t, w.Exits(1, "offstaged", "start", "--cdp-addr-users", "nobodyy").Stderr, `--cdp-addr-users: there is no user "nobodyy"`)
}

func TestTheUserWhoTookALeaseIsAdmittedToItAlone(t *testing.T) {
	w := newWorld(t)
	api := w.API()
	post := func(uid int, path, body string) string {
		status, reply := w.CurlAs(uid, "-H", "Authorization: Bearer "+api.Token, "--json", body, api.URL+path)
		rig.Equal(t, "the status of "+reply, status, http.StatusOK)
		return reply
	}
	leased := rig.Decode[protocol.Grant](t, post(colleague, "/v1/leases", `{"browser":{"headless":true,"on_demand":true},"ttl_ms":600000}`)).Browser.CDPAddr
	rig.Equal(t, "who is admitted to the parked lease", w.admitted(leased, stranger, service), nil)
	rig.Equal(t, "the browsers that they started", w.browsers(), nil)

	const run = `{"run_id":"r","connector_id":"c","headless":true,"acquire_timeout_ms":120000}`
	hosted := rig.Decode[struct {
		URL string `json:"cdp_url"`
	}](t, post(service, "/browser-surface/leases", run)).URL
	rig.Equal(t, "who is admitted to PDPP's lease", w.admitted(hosted, stranger, colleague, service), []int{service})
	post(stranger, "/browser-surface/leases", run)

	w.KillBroker()
	w.Broker("--spares", 0)
	rig.Equal(t, "who is admitted to the API's lease", w.admitted(leased, stranger, colleague, service), []int{colleague})
	rig.Equal(t, "who is admitted once the POST has been repeated", w.admitted(hosted, stranger, colleague, service), []int{stranger, service})
}

func TestALeasesOwnProcessIsAdmittedAsAnyUser(t *testing.T) {
	w := newWorld(t)
	const script = `"$@" "$OFFSTAGE_CDP_ADDR/json/version" | tail -n 1; echo; echo "$OFFSTAGE_CDP_ADDR"; cat`
	run := w.Start("offstage", "run", "--headless", "--no-desktop", "--", "setpriv", w.As(colleague), "sh", "-c", script, "sh", rig.Curl)
	rig.Equal(t, "the status inside the lease", run.Line(), "200")
	address := run.Line()
	rig.Equal(t, "who is admitted outside the lease", w.admitted(address, stranger), nil)
	if _, err := os.Readlink(fmt.Sprintf("/proc/%d/fd/0", w.matching(`^sh -c`, "")[0])); err == nil { // root in a container may not look
		rig.Equal(t, "whether the same user is admitted outside the lease", w.admitted(address, colleague), nil)
	}
	rig.Check(t, run.Stdin.Close())
	run.Exits(0)
}
