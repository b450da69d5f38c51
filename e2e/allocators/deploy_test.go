//go:build linux && lab

package allocators

import (
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/offstage-dev/offstage/internal/rig"
)

// node is the address at which the lab's Pods reach the tests.
const node = "10.202.0.1"

// It takes the steps of docs/kubernetes.md, with the manifests and images as they ship.
func TestKubernetesFromApplyToPlaywright(t *testing.T) {
	t.Parallel()
	const token = "the-token-that-is-in-the-secret"
	link, err := rig.Postgres(t).LinkAt(node)
	rig.Check(t, err)
	t.Cleanup(link.Close)
	w := newWorld(t, kubernetes)
	w.Setenv("OFFSTAGE_KUBERNETES_OWNER", "offstage")
	inOffstage := func(args ...any) string { return w.kubectl(append([]any{"-n", "offstage"}, args...)...) }

	inOffstage("create", "secret", "generic", "offstage", "--from-literal=token="+token, "--from-literal=store="+link.URL())
	w.Must("kubectl", "--kubeconfig", inLab(t, "admin.yaml"), "apply", "-k", filepath.Join(rig.Root(), "deploy", "kubernetes"))
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(w.Run("kubectl", admin(t), "-n", "offstage", "logs", "deployment/offstage"))
		}
		inOffstage("delete", "deployment/offstage", "secret/offstage")
	})
	forward := func(port string) (*rig.Process, string) {
		inOffstage("rollout", "status", "deployment/offstage")
		p := w.Start("kubectl", admin(t), "-n", "offstage", "port-forward", "--address=127.0.0.1", "service/offstage", port+":80")
		return p, p.AwaitStdout(`127\.0\.0\.1:(\d+)`)[1]
	}
	tunnel, port := forward("")
	broker := remote{url: "http://127.0.0.1:" + port, token: token, ctx: t.Context()}

	script := filepath.Join(rig.Root(), "e2e", "allocators", "testdata", "playwright.mjs")
	rig.Equal(t, "the page's title", w.Must(rig.Need(t, "node"), script, "ws://127.0.0.1:"+port+"/v1/cdp?token="+token, servePage(t)), "from the node")

	w.Setenv("OFFSTAGE_TOKEN", token)
	rig.Match(t, w.Must("offstage", "run", "--url", broker.url, "--profile", "work", "--headless", "--", "fixture", "env", "OFFSTAGE_CDP_URL"), "^"+broker.url)

	grant := broker.take(t, "work")
	w.LogIn(grant.Browser.CDPURL, "ada")
	tunnel.Kill()
	inOffstage("delete", "pod", "-l", "app.kubernetes.io/name=offstage")
	inOffstage("wait", "pod", "-l", "app.kubernetes.io/name=offstage", "--for=create", "--for=condition=Ready", "--timeout=1m")
	forward(port)
	rig.Equal(t, "the login, by the same URL from the next broker", w.User(grant.Browser.CDPURL), "ada")
	for line := range strings.Lines(inOffstage("logs", "deployment/offstage")) {
		rig.Decode[map[string]any](t, line)
	}

	// The lab enforces no NetworkPolicy, but it can show that ours names the broker and the port.
	policy := func(path string) string {
		return w.kubectl("get", "networkpolicy/only-the-broker", "-o", "jsonpath={.spec.ingress[0]"+path+"}")
	}
	selector := func(path string) (terms string) {
		for label, value := range rig.Decode[map[string]string](t, policy(".from[0]."+path+".matchLabels")) {
			terms += "," + label + "=" + value
		}
		return terms[1:]
	}
	rig.Equal(t, "the namespaces let in", w.kubectl("get", "namespaces", "-o", "name", "-l", selector("namespaceSelector")), "namespace/offstage")
	rig.Match(t, inOffstage("get", "pods", "-o", "name", "-l", selector("podSelector")), `^pod/offstage-\S+$`)
	rig.Equal(t, "the port let in", policy(".ports[*].port"), w.kubectl("get", pods(t, w.Rig)[0], "-o", "jsonpath={.spec.containers[*].ports[*].name}"))

	inOffstage("exec", "deployment/offstage", "--", "offstage", "end", "--surface", grant.Browser.Surface)
	inOffstage("exec", "deployment/offstage", "--", "offstage", "end", "--idle")
	rig.Await(t, "the Pods to go", func() bool { return w.browsers() == 0 })
}

func servePage(t *testing.T) (url string) {
	listener, err := net.Listen("tcp", node+":0")
	rig.Check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		_ = http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<title>from the node</title>") }))
	}()
	return "http://" + listener.Addr().String()
}
