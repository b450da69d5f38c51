//go:build linux && lab

package allocators

import (
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
)

// registry serves the browser's image from the node's own store.
type registry struct {
	image string
	busy  atomic.Bool // every request is refused as being over the rate limit
}

func (w *world) startRegistry() *registry {
	listed := rig.Match(w.t, w.Must("ctr", "-n", "k8s.io", "images", "ls"), `/offstage-browser:latest +(\S+) +sha256:(\w+)`)
	mediaType, manifest, blobs := listed[1], listed[2], inLab(w.t, "containerd/io.containerd.content.v1.content/blobs/sha256")
	r := &registry{}
	server := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, request *http.Request) {
		if r.busy.Load() {
			http.Error(reply, "slow down", http.StatusTooManyRequests)
			return
		}
		digest := strings.TrimPrefix(path.Base(request.URL.Path), "sha256:")
		if strings.Contains(request.URL.Path, "/manifests/") {
			digest = manifest
			reply.Header().Set("Content-Type", mediaType)
			reply.Header().Set("Docker-Content-Digest", "sha256:"+digest)
		}
		http.ServeFile(reply, request, path.Join(blobs, digest))
	}))
	w.t.Cleanup(server.Close)
	r.image = strings.Replace(server.URL, "http://127.0.0.1", "localhost", 1) + "/browser:1" // containerd uses plain HTTP for localhost
	return r
}

func TestKubernetesWaitsForAPullThatIsThrottled(t *testing.T) {
	t.Parallel()
	w := newWorld(t, kubernetes)
	r := w.startRegistry()
	r.busy.Store(true)
	w.start("--kubernetes-image", r.image)
	granted := make(chan error, 1)
	c := w.Client()
	go func() {
		_, err := c.Lease(t.Context(), headless(""))
		granted <- err
	}()
	rig.Await(t, "the kubelet to report a failed pull", func() bool {
		reason := w.kubectl("get", "pods", "-l", "offstage.dev/owner="+w.Getenv("OFFSTAGE_KUBERNETES_OWNER"), "-o", "jsonpath={..waiting.reason}")
		return strings.Contains(reason, "ImagePull") || len(granted) > 0
	})
	r.busy.Store(false)
	rig.Check(t, <-granted)
}
