//go:build linux && lab

package allocators

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

// Every broker in these tests has only the permissions of the role in deploy/kubernetes.
var kubernetes = kind{noCopy: true, noLogin: true, setUp: func(t *testing.T, r *rig.Rig) backend {
	r.Setenv("KUBECONFIG", inLab(t, "broker.yaml"))
	r.Setenv("OFFSTAGE_KUBERNETES_OWNER", uniqueName())
	t.Cleanup(func() {
		if t.Failed() { // otherwise its Pods would leave no room on the node for the next test
			r.Run("kubectl", admin(t), "delete", "--wait=false", pods(t, r))
		}
	})
	return backend{
		flags:    []string{"--allocator", "kubernetes"},
		browsers: func() int { return len(pods(t, r)) },
		kill:     func() { r.Must("kubectl", admin(t), "delete", "--wait=false", pods(t, r)) },
	}
}}

// admin returns the flags that make kubectl act as the administrator of the lab's cluster.
func admin(t *testing.T) []string {
	return []string{"--kubeconfig", inLab(t, "admin.yaml"), "--cache-dir", inLab(t, "") + "/kubectl", "-n", "offstage-browsers"}
}

// pods returns the Pods of a rig's broker, each as pod/NAME.
func pods(t *testing.T, r *rig.Rig) []string {
	return strings.Fields(r.Must("kubectl", admin(t), "get", "pods", "-o", "name", "-l", "offstage.dev/owner="+r.Getenv("OFFSTAGE_KUBERNETES_OWNER")))
}

func (w *world) kubectl(args ...any) string {
	w.t.Helper()
	return w.Must("kubectl", append([]any{admin(w.t)}, args...)...)
}

// podTemplate returns the flags that merge spec into the default Pod's spec.
func (w *world) podTemplate(spec string) []string {
	return []string{"--kubernetes-template", w.Write("template.yaml", "kind: Pod\nspec: "+spec)}
}

func TestKubernetes(t *testing.T) { conform(t, kubernetes) }

func TestKubernetesLaysATemplateOverAConfinedPod(t *testing.T) {
	t.Parallel()
	w := newWorld(t, kubernetes)
	w.start("--browser-arg", "--user-agent=$(TZ) $$", "--kubernetes-template", w.Write("template.yaml", `
kind: Pod
spec:
  containers:
    - name: browser
      env: [{name: TZ, value: Asia/Tokyo}]
      resources: {limits: {memory: 1500Mi}}
---
kind: PersistentVolumeClaim
spec: {resources: {requests: {storage: 2Gi}}}
`))
	l := w.takeAs(protocol.LeaseRequest{Browser: &protocol.BrowserRequest{Profile: "work"}, Wait: true})
	rig.Equal(t, "what a page sees", w.evaluate(l.Browser, "data:,", `navigator.userAgent + new Date().getTimezoneOffset()`), "$(TZ) $$-540")
	pod := pods(t, w.Rig)[0]
	rig.Equal(t, "the resources", w.kubectl("get", pod, "-o", "jsonpath={.spec.containers[*].resources}"),
		`{"limits":{"cpu":"2","memory":"1500Mi"},"requests":{"cpu":"250m","memory":"512Mi"}}`)
	rig.Equal(t, "the user, and its secrets", w.kubectl("exec", pod, "--", "sh", "-c", "id -u; test ! -e /run/secrets"), "1000")
	rig.Equal(t, "the claim", w.kubectl("get", "pvc", strings.TrimPrefix(pod, "pod/"), "-o", "jsonpath={.spec.resources.requests.storage}"), "2Gi")
}

func TestKubernetesSaysWhyALeaseFailed(t *testing.T) {
	for says, harm := range map[string]func(w *world, pod string){
		"its Pod was deleted": func(w *world, pod string) { w.kubectl("delete", "--wait=false", "pod", pod) },
		"its Pod was evicted": func(w *world, pod string) {
			eviction := w.Write("eviction.json", fmt.Sprintf(`{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": %q}}`, pod))
			w.kubectl("create", "--raw", "/api/v1/namespaces/offstage-browsers/pods/"+pod+"/eviction", "-f", eviction)
		},
		"its container browser exited": func(w *world, pod string) {
			w.Run("kubectl", admin(w.t), "exec", pod, "--", "sh", "-c", "kill 1") // this may fail, because the shell dies with the container
		},
	} {
		t.Run(says, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, kubernetes)
			w.start("--sweep-interval", "1h")
			w.take("")
			harm(w, strings.TrimPrefix(pods(t, w.Rig)[0], "pod/"))
			w.awaitNoLease()
			w.awaitBrowsers(0)
			rig.Match(t, w.Log(), "its browser has gone: "+says)
		})
	}
}

func TestKubernetesSaysWhyABrowserDidNotStart(t *testing.T) {
	for name, c := range map[string]struct {
		spec  string
		flags []string
		says  string
	}{
		"Unschedulable": {`{containers: [{name: browser, resources: {requests: {memory: 9Ti}, limits: {memory: 9Ti}}}]}`,
			[]string{"--start-timeout", "10s"}, `unschedulable: .*Insufficient memory`},
		"NoImage":     {`{}`, []string{"--kubernetes-image", "localhost:1/absent:1"}, `cannot get the image localhost:1/absent:1; push .*connection refused`},
		"Crash":       {`{containers: [{name: browser, command: [sh, -c, "echo last words; exit 3"]}]}`, nil, `exited with status 3: last words`},
		"Misspelling": {`{nodeSelektor: {disk: ssd}}`, nil, `unknown field "spec.nodeSelektor"`},
		"Root":        {`{securityContext: {runAsUser: 0}}`, nil, `violates PodSecurity`},
		"NoRole":      {`{}`, []string{"--kubernetes-namespace", "offstage"}, `"system:serviceaccount:offstage:offstage" cannot create resource "pods"`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, kubernetes)
			w.start(w.podTemplate(c.spec), c.flags)
			rig.Match(t, w.refusal(headless("")), c.says+`.*\(start-failed\)`)
			w.awaitBrowsers(0)
		})
	}
}

func TestKubernetesFailedStartRemovesOnlyTheClaimThatItMade(t *testing.T) {
	t.Parallel()
	w := newWorld(t, kubernetes)
	w.start()
	w.saveLogin("old", "ada")
	w.Must("offstaged", "restart", "--kubernetes-template", w.Write("template.yaml", `
kind: Pod
spec: {securityContext: {runAsUser: 0}}
---
kind: PersistentVolumeClaim
spec: {storageClassName: absent}
`))
	w.refusal(headless("old"))
	w.refusal(headless("new"))
	w.awaitBrowsers(0)
	rig.Match(t, w.Must("offstage", "profile", "ls"), `^PROFILE.*\nold .*$`)
}

func TestKubernetesReportsAQuotaAndRecovers(t *testing.T) {
	t.Parallel()
	w := newWorld(t, kubernetes)
	// The quota counts only Pods that have a deadline, and no other test's Pods have one.
	w.kubectl("create", "quota", "one-pod", "--hard=pods=1", "--scopes=Terminating")
	defer w.kubectl("delete", "quota", "one-pod")
	w.kubectl("wait", "quota/one-pod", "--for=jsonpath={.status.hard.pods}=1")
	w.start(w.podTemplate(`{activeDeadlineSeconds: 3600}`))
	first := w.take("")
	rig.Match(t, w.refusal(headless("")), `exceeded quota: one-pod.*\(start-failed\)`)
	first.release()
	w.awaitBrowsers(0)
	w.kubectl("wait", "quota/one-pod", "--for=jsonpath={.status.used.pods}=0")
	w.take("")
}

func TestKubernetesRemovesItsOrphansAndNobodyElses(t *testing.T) {
	t.Parallel()
	ours, theirs := newWorld(t, kubernetes), newWorld(t, kubernetes)
	// Both brokers have the default owner, and give their browsers the same ids.
	for _, w := range []*world{ours, theirs} {
		w.Unsetenv("OFFSTAGE_KUBERNETES_OWNER")
		w.start()
	}
	ours.LogIn(ours.take("work").Browser.CDPURL, "ada")
	kept := theirs.take("work")
	theirs.LogIn(kept.Browser.CDPURL, "grace")

	ours.KillBroker()
	ours.Must("sh", "-c", `rm "$OFFSTAGE_HOME"/state.db*`)
	ours.start()
	rig.Await(t, "the orphan to be found", func() bool { return strings.Contains(ours.Log(), "reconcile") })
	rig.Equal(t, "the orphan's login", ours.User(ours.take("work").Browser.CDPURL), "ada")
	ours.StopBroker()
	rig.Equal(t, "the other broker's login", theirs.User(kept.Browser.CDPURL), "grace")
}

func TestKubernetesLendsNothingOfOneMachine(t *testing.T) {
	t.Parallel()
	w := newWorld(t, kubernetes)
	w.start()
	for _, request := range []protocol.LeaseRequest{{}, {Desktop: new(false)}, {Browser: headless("").Browser, Ports: 1}} {
		rig.Match(t, w.refusal(request), `browsers only.*\(unsupported\)`)
	}
	l := w.take("")
	err := l.conn.Call(w.Context(), "hold", map[string]any{"lease": l.Lease, "pid": os.Getpid()}, nil)
	rig.Match(t, fmt.Sprint(err), `--url.*\(unsupported\)`)
}

func TestKubernetesRefusesSettingsThatCannotWork(t *testing.T) {
	t.Parallel()
	w := newWorld(t, kubernetes)
	refuses := func(says string, flags ...any) {
		t.Helper()
		rig.Match(t, w.Exits(1, "offstaged", append([]any{"start", w.flags}, flags...)...).Stderr, says)
	}
	refuses(`no way to a cluster.*absent\.yaml`, "--kubernetes-config", "absent.yaml")
	refuses(`--kubernetes-template: .*absent\.yaml`, "--kubernetes-template", "absent.yaml")
	refuses(`template\.yaml: .*yaml: line`, w.podTemplate(`{`))
	refuses(`must keep its container "browser"`, w.podTemplate(`{containers: [{name: browser, ports: null}]}`))
	refuses(`needs the kind Pod or`, "--kubernetes-template", w.Write("job.yaml", "kind: Job"))
}
