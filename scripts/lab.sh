#!/bin/bash
# Usage: lab.sh docker|kubernetes COMMAND...
# Runs COMMAND with a real Docker engine or Kubernetes cluster, in a "lab": a temporary set of Linux namespaces with no
# route to the outside. Everything in the lab ends when COMMAND does, and this machine's network and settings are not
# changed. It needs root.
set -euo pipefail

scripts=$(dirname "$(realpath "$0")")
export LAB_CACHE=${scripts%/*}/.cache/lab

skip() {
	echo "SKIPPED: $1" >&2
	[ -z "${CI:-}" ]
	exit
}
[ "$(id -u)" = 0 ] || skip "the $1 lab needs root."
if [ "$1" = kubernetes ] && [ ! -x "$LAB_CACHE/kubernetes/bin/kubelet" ] && ! command -v micromamba >/dev/null; then
	skip "the kubernetes lab needs micromamba, as Debian has no Kubernetes."
fi

mkdir -p "$LAB_CACHE"
exec {lock}>"$LAB_CACHE/lock"
flock "$lock" # run one lab at a time, because labs share the engine's image store
"$scripts/lab/fetch.sh" "$1"

LAB=$(mktemp -d /tmp/lab.XXXXXX)
chmod 755 "$LAB"
export LAB

# The engines get their own cgroups. Where the kernel allows it, these are below ours, so that our limits apply to them.
cgroups=()
if [ -e /sys/fs/cgroup/cgroup.controllers ]; then
	cgroups=("/sys/fs/cgroup/${LAB##*/}")
else
	while IFS=: read -r _ controllers path; do
		hierarchy=${controllers#name=}
		cgroups+=("/sys/fs/cgroup/${hierarchy:-unified}${path%/}/${LAB##*/}")
	done </proc/self/cgroup
fi

dismantle() {
	# Once the first process of a PID namespace has gone, the kernel ends the others.
	[ -z "$(jobs -pr)" ] || kill -KILL "$!"
	for _ in {1..300}; do
		find "${cgroups[@]}" -depth -type d -delete 2>/dev/null || true
		[ -n "$(ls -d "${cgroups[@]}" 2>/dev/null)" ] || break
		sleep 0.1
	done
	rm -rf --one-file-system "$LAB"
}
trap dismantle EXIT

mkdir "${cgroups[@]}"
(
	for cgroup in "${cgroups[@]}"; do
		if [[ $cgroup = /sys/fs/cgroup/cpuset/* ]]; then # a new cpuset has no CPUs and no memory nodes
			cat "$cgroup/../cpuset.cpus" >"$cgroup/cpuset.cpus"
			cat "$cgroup/../cpuset.mems" >"$cgroup/cpuset.mems"
		fi
		echo "$BASHPID" >"$cgroup/cgroup.procs"
	done
	exec unshare --net --mount --pid --uts --ipc --cgroup --kill-child --mount-proc \
		catatonit -- "$scripts/lab/boot.sh" "$@"
) <&0 &
wait "$!"
