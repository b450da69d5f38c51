#!/bin/bash
# Starts a one-node Kubernetes cluster in a lab, with offstage's images, namespaces and role. Afterwards $KUBECONFIG has
# the administrator's credentials, and $LAB/broker.yaml is a kubeconfig with only the broker's role.
set -euo pipefail

root=$(realpath "$(dirname "$0")/../..")
cd "${LAB:?this runs in a lab; see lab.sh}"

# With no kube-proxy, the API server has to be at its Service's own address for Pods to find it.
node=10.202.0.1 api=10.203.0.1
ip address add $node/32 dev lo
ip address add $api/32 dev lo

# Pods have addresses of both families. The broker dials a Pod's primary address, which here is the IPv6 one, because
# the Docker lab covers IPv4.
node6=fd00:202::1
ip address add $node6/128 dev lo
echo 0 >/proc/sys/net/ipv6/conf/default/accept_dad # this applies to the lab alone, and saves each new link a second

start() { setsid "$@" </dev/null >"$1.log" 2>&1 & }
await() {
	local deadline=$((SECONDS + 240))
	until "$@" >await.log 2>&1; do
		[ $SECONDS -lt $deadline ] || { echo "Gave up waiting for: $*" >&2 && tail ./*.log >&2 && exit 1; }
		sleep 0.5
	done
}
kubeconfig() { # TOKEN NAMESPACE
	cat <<-EOF
		apiVersion: v1
		kind: Config
		clusters: [{name: lab, cluster: {server: "https://$api", certificate-authority: $LAB/certs/apiserver.crt}}]
		users: [{name: lab, user: {token: "$1"}}]
		contexts: [{name: lab, context: {cluster: lab, user: lab, namespace: $2}}]
		current-context: lab
	EOF
}

# The lab cannot reach a registry, so the node gets its images from the lab's Docker.
load_images() {
	mkdir bin pause
	(cd "$root" && CGO_ENABLED=0 go build -buildvcs=false -o "$LAB/bin/" ./cmd/offstage ./cmd/offstaged)
	docker build -q -t offstage -f "$root/deploy/broker/Dockerfile" bin
	cp "$(realpath "$(command -v catatonit)")" pause/
	tar -cC pause . | docker import -c 'ENTRYPOINT ["/catatonit", "-P"]' - pause:lab
	await ctr version
	docker save offstage:latest offstage-browser:latest pause:lab | ctr -n k8s.io images import -
	dockerd.sh stop
}
mkdir cni
cat >cni/lab.conflist <<EOF
{"cniVersion": "0.4.0", "name": "lab", "plugins": [
  {"type": "bridge", "bridge": "pods", "isDefaultGateway": true,
   "ipam": {"type": "host-local", "ranges": [[{"subnet": "fd00:204::/64"}], [{"subnet": "10.204.0.0/16"}]]}}]}
EOF
cat >containerd.toml <<EOF
version = 2
root = "$LAB/containerd"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "pause:lab"
restrict_oom_score_adj = true
cni = {bin_dir = "$LAB_CACHE/engines/usr/lib/cni", conf_dir = "$LAB/cni"}
EOF
start containerd --config containerd.toml
load_images >/dev/null &
loading=$!

token=$(openssl rand -hex 16)
echo "$token,admin,admin,system:masters" >tokens.csv
kubeconfig "$token" default >"$KUBECONFIG"
openssl ecparam -name prime256v1 -genkey -noout -out accounts.key
start etcd --data-dir etcd --unsafe-no-fsync
start kube-apiserver --etcd-servers http://127.0.0.1:2379 --cert-dir certs --bind-address $api --secure-port 443 \
	--advertise-address $node --service-cluster-ip-range ${api%.*}.0/24 --token-auth-file tokens.csv --authorization-mode RBAC \
	--service-account-issuer https://lab --service-account-key-file accounts.key --service-account-signing-key-file accounts.key \
	--kubelet-preferred-address-types InternalIP
await kubectl get --raw /readyz
start kube-scheduler --kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0
start kube-controller-manager --kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0 \
	--root-ca-file certs/apiserver.crt --controllers '*,-node-lifecycle-controller' --kube-api-qps 200

kubectl apply -f "$root/deploy/kubernetes/namespaces.yaml" -f "$root/deploy/kubernetes/rbac.yaml" >/dev/null
kubeconfig "$(kubectl -n offstage create token offstage --duration 24h)" offstage-browsers >broker.yaml

# The lab has no provisioner, so create volumes in advance. Each serves one claim, and is not reused.
for volume in volume-{1..40}; do
	mkdir -p "volumes/$volume"
	cat <<-EOF
		---
		apiVersion: v1
		kind: PersistentVolume
		metadata: {name: $volume}
		spec: {capacity: {storage: 2Gi}, accessModes: [ReadWriteOnce], local: {path: $LAB/volumes/$volume},
		  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: Exists}]}]}}}
	EOF
done | kubectl create -f - >/dev/null

cat >kubelet.yaml <<EOF
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
address: "::"
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}} # nothing outside the lab can reach it
authorization: {mode: AlwaysAllow}
cgroupDriver: cgroupfs
failSwapOn: false
protectKernelDefaults: true
oomScoreAdj: $(</proc/self/oom_score_adj)
maxOpenFiles: $(ulimit -Hn)
resolvConf: ""
makeIPTablesUtilChains: false
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 100Mi}
EOF
wait $loading
start kubelet --config kubelet.yaml --kubeconfig "$KUBECONFIG" --root-dir "$LAB/kubelet" --node-ip $node6,$node
await kubectl wait --for condition=Ready node/lab
# Remove the taint by hand. The controller that would remove it is disabled, because it could mistake a busy machine for
# a lost node.
kubectl taint node lab node.kubernetes.io/not-ready- >/dev/null
await kubectl -n offstage-browsers get serviceaccount default
