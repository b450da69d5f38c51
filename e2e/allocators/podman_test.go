//go:build linux && lab

package allocators

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
)

// startPodman starts Podman's Docker API, and returns the kind of allocator that uses it.
func startPodman(t *testing.T) kind {
	lab := rig.New(t)
	lab.Setenv("LAB", inLab(t, ""))
	lab.Setenv("DOCKER_HOST", "unix://"+inLab(t, "docker.sock"))
	source := lab.Must("docker", "run", "-d", "--entrypoint", "sleep", "offstage-browser", "infinity")
	t.Cleanup(func() { lab.Must("docker", "rm", "-f", source) })
	dir, err := os.MkdirTemp(inLab(t, ""), "podman")
	rig.Check(t, err)
	service, socket := lab.Start("podman.sh", dir, source), filepath.Join(dir, "podman.sock")
	t.Cleanup(func() { service.Signal(syscall.SIGTERM); service.Wait() })
	rig.Await(t, "Podman's socket", func() bool {
		if !service.Running() {
			t.Fatalf("Podman has ended: %v", service)
		}
		_, err := os.Stat(socket)
		return err == nil
	})
	podman := docker
	podman.setUp = func(t *testing.T, r *rig.Rig) backend {
		b := docker.setUp(t, r)
		r.Setenv("DOCKER_HOST", "unix://"+socket)
		r.Setenv("OFFSTAGE_DOCKER_NETWORK", "slirp4netns") // as rootless Podman does
		return b
	}
	return podman
}

func TestDockerAPIOfPodman(t *testing.T) {
	t.Parallel()
	w := newWorld(t, startPodman(t))
	w.start("--docker-cpus", 1)
	rig.Match(t, w.refusal(headless("")), `cannot enforce --docker-cpus; .*--docker-cpus none.*\(start-failed\)`)
	w.awaitBrowsers(0)
	w.StopBroker()

	w.start("--sweep-interval", "1h")
	w.saveLogin("work", "ada")
	rig.Match(t, w.Log(), "without the default of --docker-cpus")

	// The broker does not know of this container, which has the name that the profile's next one needs.
	name := rig.Match(t, w.Must("docker", "volume", "ls", "-q"), `\S+`)[0]
	w.Must("docker", "create", "--name", name, "--label", "offstage.dev/owner="+w.Getenv("OFFSTAGE_DOCKER_OWNER"), "offstage-browser")
	rig.Equal(t, "the login", w.User(w.take("work").Browser.CDPURL), "ada")
	w.awaitBrowsers(1)

	w.kill()
	w.awaitNoLease()
	w.awaitBrowsers(0)
	w.Must("offstage", "profile", "rm", "work")
	rig.Equal(t, "the volumes", w.Must("docker", "volume", "ls", "-q"), "")
}

// The shared suite would add minutes to every run, so it runs on Podman only by name: make test-docker RUN=WholeSuite.
func TestPodmanPassesTheWholeSuite(t *testing.T) { conform(t, startPodman(t)) }
