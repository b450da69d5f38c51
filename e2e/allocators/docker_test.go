//go:build linux && lab

package allocators

import (
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

var docker = kind{noCopy: true, noLogin: true, setUp: func(t *testing.T, r *rig.Rig) backend {
	owner := uniqueName()
	r.Setenv("DOCKER_HOST", "unix://"+inLab(t, "docker.sock"))
	r.Setenv("OFFSTAGE_DOCKER_OWNER", owner)
	return backend{
		flags:    []string{"--allocator", "docker"},
		browsers: func() int { return len(containers(r)) },
		kill:     func() { r.Must("docker", "kill", containers(r)) },
	}
}}

// containers returns the containers of a rig's broker, including those that have stopped.
func containers(r *rig.Rig) []string {
	return strings.Fields(r.Must("docker", "ps", "-aq", "--filter", "label=offstage.dev/owner="+r.Getenv("OFFSTAGE_DOCKER_OWNER")))
}

func TestDocker(t *testing.T) { conform(t, docker) }

func TestDockerRunsACommandWithAConfinedBrowser(t *testing.T) {
	t.Parallel()
	w := newWorld(t, docker)
	w.start("--docker-memory", "1.5g", "--docker-cpus", "1.5", "--docker-env", "TZ=Asia/Tokyo", "--browser-arg", "--user-agent=two words")
	rig.Match(t, w.Must("offstage", "run", "--profile", "work", "--", "fixture", "env", "OFFSTAGE_CDP_URL"), `^http://127\.0\.0\.1:\d+/cdp/`)
	const facts = `{{.HostConfig.Memory}} {{.HostConfig.CpuQuota}} {{.Config.User}} {{range .Mounts}}{{.Type}}:{{.Destination}}{{end}}`
	rig.Equal(t, "the container", w.Must("docker", "inspect", "-f", facts, containers(w.Rig)), "1610612736 150000 1000:1000 volume:/profile")
	rig.Match(t, w.Must("docker", "port", containers(w.Rig)), `^9222/tcp -> 127\.0\.0\.1:\d+$`)

	headed := w.takeAs(protocol.LeaseRequest{Browser: &protocol.BrowserRequest{Profile: "work"}, Wait: true})
	rig.Equal(t, "what a page sees", w.evaluate(headed.Browser, "data:,", `navigator.userAgent + new Date().getTimezoneOffset()`), "two words-540")
}

func TestDockerBrowserAnswersOnlyItsBroker(t *testing.T) {
	t.Parallel()
	w := newWorld(t, docker)
	w.start("--spares", 0)
	held := w.take("work")
	w.LogIn(held.Browser.CDPURL, "ada")
	id := containers(w.Rig)[0]
	published := w.Must("docker", "port", id, "9222")
	own := w.Must("docker", "inspect", "-f", "{{range .NetworkSettings.Networks}}{{.IPAddress}}{{end}}", id) + ":9222"
	for _, address := range []string{published, own, "offstage:wrong@" + published, held.Browser.CDPAddr} {
		status, _ := w.CurlAs(rig.Nobody, "http://"+address+"/json/list")
		rig.Equal(t, "what another user gets at "+address, status, http.StatusForbidden)
	}
	const ask = `printf 'GET /json/list HTTP/1.1\r\nHost: localhost\r\n\r\n' | socat -t 60 - "TCP:$0"`
	rig.Match(t, w.Must("docker", "run", "--rm", "--entrypoint", "sh", "offstage-browser", "-c", ask, own), `^HTTP/1.1 403`)
	rig.Equal(t, "the login", w.User(held.Browser.CDPURL), "ada")
	const warning = "does not check OFFSTAGE_CDP_PASSWORD"
	rig.Equal(t, "whether the log has a warning", strings.Contains(w.Log(), warning), false)

	// Without a password the image behaves like one that knows of none.
	w.StopBroker()
	w.start("--spares", 0, "--docker-env", "OFFSTAGE_CDP_PASSWORD=")
	rig.Equal(t, "the login", w.User(w.take("work").Browser.CDPURL), "ada")
	rig.Await(t, "the warning", func() bool { return strings.Contains(w.Log(), warning) })
	member := w.API()
	member.Token = w.Must("offstage", "token", "add", "bob")
	rig.Match(t, member.Expect(http.StatusBadGateway, "POST /v1/leases", `{"browser": {"headless": true}, "wait": true}`), "a member cannot have a browser.*"+warning)
}

func TestDockerContainerRemovedBehindTheBrokersBack(t *testing.T) {
	t.Parallel()
	w := newWorld(t, docker)
	w.start("--browsers", 1, "--sweep-interval", "1h")
	w.saveLogin("work", "ada")
	w.take("work")
	w.Must("docker", "rm", "-f", containers(w.Rig))
	w.awaitNoLease()
	rig.Equal(t, "the login", w.User(w.take("work").Browser.CDPURL), "ada")
	w.awaitBrowsers(1)
}

func TestDockerRemovesItsOrphansAndNobodyElses(t *testing.T) {
	t.Parallel()
	ours, theirs := newWorld(t, docker), newWorld(t, docker)
	// Both brokers have the default owner, and give their browsers the same ids.
	for _, w := range []*world{ours, theirs} {
		w.Unsetenv("OFFSTAGE_DOCKER_OWNER")
		w.start()
	}
	ours.LogIn(ours.take("work").Browser.CDPURL, "ada")
	// The container has the same name as its volume.
	orphan := rig.Decode[[]protocol.Profile](t, ours.Must("offstage", "profile", "ls", "--json"))[0].Path
	ours.Must("docker", "container", "inspect", orphan)
	kept := theirs.take("work")
	theirs.LogIn(kept.Browser.CDPURL, "grace")
	stranger := ours.Must("docker", "create", "--label", "offstage.dev/surface="+kept.Browser.Surface, "offstage-browser")

	ours.KillBroker()
	ours.Must("sh", "-c", `rm "$OFFSTAGE_HOME"/state.db*`)
	ours.start()
	rig.Await(t, "the orphan to go", func() bool { return ours.Run("docker", "container", "inspect", orphan).Code != 0 })
	ours.awaitNoSurface()
	rig.Match(t, ours.Log(), "reconcile")
	rig.Equal(t, "the orphan's login", ours.User(ours.take("work").Browser.CDPURL), "ada")
	ours.StopBroker()

	rig.Equal(t, "the other broker's login", theirs.User(kept.Browser.CDPURL), "grace")
	ours.Must("docker", "rm", stranger)
}

func TestDockerSaysWhyABrowserDidNotStart(t *testing.T) {
	for name, c := range map[string]struct {
		flags []string
		says  string
	}{
		"NoImage":   {[]string{"--docker-image", "absent:1"}, "no image absent:1; build .*`docker pull absent:1`"},
		"NoEngine":  {[]string{"--docker-host", "unix://" + inLab(t, "") + "/absent.sock"}, `cannot be reached; start it.*absent\.sock`},
		"NoNetwork": {[]string{"--docker-network", "absent"}, `network absent not found`},
		"NoBrowser": {[]string{"--docker-image", "debian:bookworm-slim"}, `No command specified`},
		"Crash":     {[]string{"--docker-env", "PATH=/usr/bin"}, `exited with status 127: .*offstage-browser`},
		"WrongPort": {[]string{"--docker-port", "9", "--start-timeout", "8s"}, `--start-timeout ran out: the browser cannot be reached`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, docker)
			w.start(c.flags)
			rig.Match(t, w.refusal(headless("")), c.says+`.*\(start-failed\)`)
			w.Lease(protocol.LeaseRequest{Desktop: new(false)})
			w.awaitBrowsers(0)
		})
	}
}

func TestDockerFailedStartRemovesOnlyTheVolumeThatItMade(t *testing.T) {
	t.Parallel()
	w := newWorld(t, docker)
	w.start()
	w.saveLogin("old", "ada")
	w.Must("offstaged", "restart", "--docker-env", "PATH=/usr/bin")
	w.refusal(headless("old"))
	w.refusal(headless("new"))
	w.awaitBrowsers(0)
	rig.Match(t, w.Must("offstage", "profile", "ls"), `^PROFILE.*\nold .*$`)
}

func TestDockerDoctorTriesTheEngine(t *testing.T) {
	t.Parallel()
	w := newWorld(t, docker)
	w.Setenv("OFFSTAGE_ALLOCATOR", "docker")
	rig.Match(t, w.Run("offstage", "doctor").Stdout, `ok +docker +`+inLab(t, "docker.sock"))
	w.Setenv("DOCKER_HOST", "unix://"+w.Dir+"/absent.sock")
	rig.Match(t, w.Run("offstage", "doctor").Stdout, `PROBLEM +docker .*absent\.sock.*start the engine`)
}

// This test and those after it need the engine to themselves, so they do not run in parallel.
func TestDockerEngineRestartedUnderALease(t *testing.T) {
	w := newWorld(t, docker)
	w.start("--sweep-interval", "200ms")
	w.LogIn(w.take("work").Browser.CDPURL, "ada")
	engine(t, "stop")
	defer engine(t, "start")
	rig.Match(t, w.refusal(headless("")), `the Docker engine cannot be reached`)
	w.Lease(protocol.LeaseRequest{Desktop: new(false)})

	engine(t, "start")
	w.awaitNoLease()
	rig.Match(t, w.Must("offstage", "profile", "ls"), `(?m)^work `)
	rig.Equal(t, "the login", w.User(w.take("work").Browser.CDPURL), "ada")
	w.awaitBrowsers(1)
}

func TestDockerEngineThatHangsCostsNoLease(t *testing.T) {
	w := newWorld(t, docker)
	w.start("--sweep-interval", "200ms")
	l := w.take("work")
	w.LogIn(l.Browser.CDPURL, "ada")
	pid, err := strconv.Atoi(w.Read(inLab(t, "docker.pid")))
	rig.Check(t, err)
	rig.Freeze(t, pid)
	resume := func() { _ = syscall.Kill(pid, syscall.SIGCONT) }
	defer resume()

	stuck := w.Start("offstage", "run", "--headless", "--", "true")
	w.AwaitStatus("a start", func(s protocol.Status) bool { return len(s.Surfaces) == 2 })
	l.release()
	rig.Equal(t, "the warm browser's login", w.User(w.take("work").Browser.CDPURL), "ada")
	resume()
	stuck.Exits(0)
	w.awaitBrowsers(1)
}

func TestDockerLeaseOutlivesAnEngineWithLiveRestore(t *testing.T) {
	w := newWorld(t, docker)
	engine(t, "stop")
	engine(t, "start", "--live-restore")
	defer engine(t, "start")
	defer engine(t, "stop")
	w.start("--sweep-interval", "200ms")
	l := w.take("work")
	engine(t, "stop")
	rig.Await(t, "a listing to fail", func() bool { return strings.Contains(w.Log(), "could not be listed") })
	rig.Equal(t, "the leases with no engine", len(w.Status().BrowserLeases), 1)
	engine(t, "start", "--live-restore")
	w.LogIn(l.Browser.CDPURL, "ada")
	w.kill()
	w.awaitNoLease()
	w.awaitBrowsers(0)
}

// engine starts or stops the lab's Docker engine, which does not belong to any rig.
func engine(t *testing.T, args ...string) {
	t.Helper()
	cmd := exec.Command("dockerd.sh", args...)
	cmd.Stderr = os.Stderr
	rig.Check(t, cmd.Run())
}
