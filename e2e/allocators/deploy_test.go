//go:build linux && lab

package allocators

import (
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

// node is the address at which the lab's Pods reach the tests.
const node = "10.202.0.1"

// This test follows the steps in docs/kubernetes.md, with the manifests and images that we ship.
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
	podIP := w.kubectl("get", pods(t, w.Rig)[0], "-o", "jsonpath={.status.podIP}")
	rig.Match(t, podIP, "^fd00:")
	status, _ := w.CurlAs(rig.Nobody, "http://["+podIP+"]:9222/json/list")
	rig.Equal(t, "what a stranger gets from the Pod", status, http.StatusForbidden)
	tunnel.Kill()

	// Both brokers are replaced while a client renews a lease that would not outlast a long gap.
	service := &service{w: w}
	renewed := rig.Decode[protocol.Grant](t, service.call(token, "POST /v1/leases", `{"browser": {"headless": true}, "wait": true, "ttl_ms": 30000}`))
	var before []endpoint
	rig.Await(t, "both brokers to be ready", func() bool { before = service.refresh(); return len(before) == 2 })
	inOffstage("rollout", "restart", "deployment/offstage")
	rollout := w.Start("kubectl", admin(t), "-n", "offstage", "rollout", "status", "deployment/offstage", "--timeout=3m")
	renewUntil := func(done func() bool) {
		for over := false; !over; time.Sleep(250 * time.Millisecond) {
			over = done()
			service.call(token, fmt.Sprintf("POST /v1/leases/%d/renew", renewed.Lease), "")
		}
	}
	renewUntil(func() bool { return !rollout.Running() })
	rollout.Exits(0)
	renewUntil(func() bool { return !slices.ContainsFunc(before, service.exists) })
	service.call(token, fmt.Sprint("DELETE /v1/leases/", renewed.Lease), "")
	forward(port)
	rig.Equal(t, "the login, by the same URL from the next broker", w.User(grant.Browser.CDPURL), "ada")
	for line := range strings.Lines(inOffstage("logs", "deployment/offstage")) {
		rig.Decode[map[string]any](t, line)
	}

	// The lab does not enforce a NetworkPolicy, so check only that ours selects the broker and the port.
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
	rig.Match(t, inOffstage("get", "pods", "-o", "name", "-l", selector("podSelector")), `^(pod/offstage-\S+\s*){2,}$`)
	rig.Equal(t, "the port let in", policy(".ports[*].port"), w.kubectl("get", pods(t, w.Rig)[0], "-o", "jsonpath={.spec.containers[*].ports[*].name}"))

	for _, pod := range service.refresh() {
		rig.Match(t, inOffstage("exec", pod.name, "--", "offstage", "profile", "ls"), `(?m)^work `)
	}
	inOffstage("exec", "deployment/offstage", "--", "offstage", "end", "--surface", grant.Browser.Surface)
	inOffstage("exec", "deployment/offstage", "--", "offstage", "end", "--idle")
	rig.Await(t, "the Pods to go", func() bool { return w.browsers() == 0 })
}

// service stands in for kube-proxy, which the lab lacks. It spreads requests over the Service's ready endpoints.
type service struct {
	w     *world
	known []endpoint
	calls int
}

type endpoint struct{ name, ip, ready string }

// refresh reads the Service's endpoints, and returns those that are ready.
func (s *service) refresh() (ready []endpoint) {
	const format = `jsonpath={range .items[*].endpoints[*]}{.targetRef.name} {.addresses[0]} {.conditions.ready}{"\n"}{end}`
	s.known = nil
	for line := range strings.Lines(s.w.kubectl("-n", "offstage", "get", "endpointslices", "-o", format)) {
		words := strings.Fields(line)
		e := endpoint{words[0], words[1], words[2]}
		if s.known = append(s.known, e); e.ready == "true" {
			ready = append(ready, e)
		}
	}
	return ready
}

func (s *service) exists(old endpoint) bool {
	return slices.ContainsFunc(s.known, func(e endpoint) bool { return e.name == old.name })
}

// call sends a request that has to succeed. Like any client, it repeats one that a broker's exit interrupts.
func (s *service) call(token, route, body string) (reply string) {
	t := s.w.t
	t.Helper()
	method, path, _ := strings.Cut(route, " ")
	var status int
	rig.Await(t, "an answer to "+route, func() bool {
		ready := s.refresh()
		if s.calls++; len(ready) == 0 {
			t.Fatalf("the Service has no ready endpoint: %v", s.known)
		}
		url := "http://" + net.JoinHostPort(ready[s.calls%len(ready)].ip, "7400") + path
		if status, reply = rig.Fetch(s.w.Context(), http.DefaultClient, method, url, body, "Authorization", "Bearer "+token); status != http.StatusOK {
			t.Logf("%s was answered %d: %s", route, status, reply)
		}
		return status != 0 && status != http.StatusServiceUnavailable
	})
	rig.Equal(t, "the status of "+route, status, http.StatusOK)
	return reply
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
